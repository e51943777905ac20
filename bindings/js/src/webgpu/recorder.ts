// One of the engine's queues: commands that go to the GPU together, and their results.

export interface Kernel {
  readonly pipeline: GPUComputePipeline;
  readonly groupLayout: GPUBindGroupLayout;
}

export interface Launch {
  readonly kernel: Kernel;
  readonly groups: number;
  /** Equal for the same kernel and buffers. */
  readonly key: string;
  readonly buffers: readonly GPUBuffer[];
  readonly parameters: Int32Array;
}

type Command = (encoder: Encoder) => void;

/** A launch's number of groups, and then its own. Uniform buffers are aligned to as much. */
const PARAMETER_BYTES = 256;
const MOST_BIND_GROUPS = 16384;
const LEAST_BUFFER_BYTES = 256 << 10;

/** Neighbouring launches share a pass. */
class Encoder {
  private open: GPUComputePassEncoder | undefined;

  constructor(private readonly commands: GPUCommandEncoder) {}

  pass(): GPUComputePassEncoder {
    return (this.open ??= this.commands.beginComputePass());
  }

  outsidePass(): GPUCommandEncoder {
    this.open?.end();
    this.open = undefined;
    return this.commands;
  }
}

/** Bytes that gather here, and go to or come from one buffer that grows as it must. */
class Staging {
  buffer: GPUBuffer | undefined;
  length = 0;
  private bytes = new Uint8Array(0);

  constructor(
    private readonly device: GPUDevice,
    private readonly usage: number,
  ) {}

  /** Returns the offset. */
  append(content: ArrayBufferView, room = content.byteLength): number {
    const offset = this.length;
    this.length += room;
    if (this.length > this.bytes.length) {
      const larger = new Uint8Array(Math.max(this.length, 2 * this.bytes.length));
      larger.set(this.bytes);
      this.bytes = larger;
    }
    this.bytes.set(new Uint8Array(content.buffer, content.byteOffset, content.byteLength), offset);
    return offset;
  }

  /** Returns whether the buffer is a new one. */
  reserve(): boolean {
    if (this.length <= (this.buffer?.size ?? 0)) return false;
    const ample = Math.min(2 * this.length, this.device.limits.maxBufferSize);
    this.buffer?.destroy();
    const size = Math.max(this.length, ample - (ample % 4), LEAST_BUFFER_BYTES);
    this.buffer = this.device.createBuffer({ size, usage: this.usage });
    return true;
  }

  send(): void {
    if (this.length > 0) this.device.queue.writeBuffer(this.buffer!, 0, this.bytes, 0, this.length);
  }
}

export class Recorder {
  private commands: Command[] = [];
  private targets: Uint8Array[] = [];
  private readonly bindGroups = new Map<string, GPUBindGroup>();
  private readonly uniforms: Staging;
  private readonly uploads: Staging;
  private readonly downloads: Staging;

  constructor(private readonly device: GPUDevice) {
    const { UNIFORM, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
    this.uniforms = new Staging(device, UNIFORM | COPY_DST);
    this.uploads = new Staging(device, COPY_SRC | COPY_DST);
    this.downloads = new Staging(device, MAP_READ | COPY_DST);
  }

  // A queue's own writes would come before all commands, while the target may still be in use.
  upload(bytes: Uint8Array, target: GPUBuffer, offset: number): void {
    const from = this.uploads.append(bytes);
    const { length } = bytes;
    this.commands.push((encoder) =>
      encoder.outsidePass().copyBufferToBuffer(this.uploads.buffer!, from, target, offset, length),
    );
  }

  /** `target` is filled by receive(). */
  download(source: GPUBuffer, offset: number, target: Uint8Array): void {
    const { length } = target;
    const to = this.downloads.length;
    this.downloads.length += length;
    this.targets.push(target);
    this.commands.push((encoder) =>
      encoder.outsidePass().copyBufferToBuffer(source, offset, this.downloads.buffer!, to, length),
    );
  }

  copy(source: GPUBuffer, target: GPUBuffer, bytes: number): void {
    this.commands.push((encoder) =>
      encoder.outsidePass().copyBufferToBuffer(source, 0, target, 0, bytes),
    );
  }

  launch(launch: Launch): void {
    const { kernel, groups, parameters } = launch;
    const offset = this.uniforms.append(Int32Array.of(groups, ...parameters), PARAMETER_BYTES);
    // Groups past the limit of one axis go on along a second. The kernel joins the two again.
    const rows = Math.max(
      Math.ceil(groups / this.device.limits.maxComputeWorkgroupsPerDimension),
      1,
    );
    this.commands.push((encoder) => {
      const pass = encoder.pass();
      pass.setPipeline(kernel.pipeline);
      pass.setBindGroup(0, this.bindGroupOf(launch), [offset]);
      pass.dispatchWorkgroups(Math.ceil(groups / rows), rows);
    });
  }

  submit(): void {
    if (this.uniforms.reserve() || this.bindGroups.size > MOST_BIND_GROUPS) this.bindGroups.clear();
    this.uploads.reserve();
    this.downloads.reserve();
    this.uniforms.send();
    this.uploads.send();
    const encoder = new Encoder(this.device.createCommandEncoder());
    for (const command of this.commands) command(encoder);
    this.device.queue.submit([encoder.outsidePass().finish()]);
  }

  async receive(): Promise<void> {
    const { buffer, length } = this.downloads;
    if (!buffer || length === 0) return this.device.queue.onSubmittedWorkDone();
    await buffer.mapAsync(GPUMapMode.READ, 0, length);
    const mapped = buffer.getMappedRange(0, length);
    let offset = 0;
    for (const target of this.targets) {
      target.set(new Uint8Array(mapped, offset, target.length));
      offset += target.length;
    }
    buffer.unmap();
  }

  clear(): void {
    this.commands = [];
    this.targets = [];
    this.uniforms.length = this.uploads.length = this.downloads.length = 0;
  }

  close(): void {
    for (const staging of [this.uniforms, this.uploads, this.downloads]) staging.buffer?.destroy();
  }

  private bindGroupOf({ kernel, key, buffers }: Launch): GPUBindGroup {
    let group = this.bindGroups.get(key);
    if (!group) {
      const resources = [
        { buffer: this.uniforms.buffer!, size: PARAMETER_BYTES },
        ...buffers.map((buffer) => ({ buffer })),
      ];
      const entries = resources.map((resource, binding) => ({ binding, resource }));
      group = this.device.createBindGroup({ layout: kernel.groupLayout, entries });
      this.bindGroups.set(key, group);
    }
    return group;
  }
}
