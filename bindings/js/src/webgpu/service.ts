// WebGPU as the engine's GPU backend wants it. src/backends/gpu/drivers/webgpu_device.cpp calls this.
import { LinnetError, messageOf } from "../errors.js";
import { withEagerLogic } from "./eager-logic.js";
import { type Kernel, Recorder } from "./recorder.js";

const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupStorageSize",
] as const;

function integersIn(bytes: Uint8Array): Int32Array {
  return new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
}

function isImitation({ info }: GPUAdapter): boolean {
  const names = `${info.architecture} ${info.description}`;
  return info.isFallbackAdapter || /swiftshader|llvmpipe|basic render/i.test(names);
}

export class WebgpuService {
  private readonly buffers = new Map<number, GPUBuffer>();
  private readonly kernels = new Map<number, Kernel | Promise<Kernel>>();
  private readonly recorders = new Map<number, Recorder>();
  private lastHandle = 0;
  private loss: string | undefined;

  private constructor(
    private readonly adapter: GPUAdapter,
    private readonly device: GPUDevice,
  ) {
    void device.lost.then(({ message, reason }) => (this.loss = message || reason));
  }

  static async open(allowsSoftware: boolean): Promise<WebgpuService> {
    const gpu = (globalThis.navigator as Partial<Navigator> | undefined)?.gpu;
    if (!gpu) throw new LinnetError("hardware", "there is no WebGPU here");
    try {
      const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
      if (!adapter) throw new Error("the browser offers no adapter");
      if (isImitation(adapter) && !allowsSoftware) {
        throw new Error("its adapter is software, which is slower than WebAssembly");
      }
      const requiredLimits = Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]]));
      return new WebgpuService(adapter, await adapter.requestDevice({ requiredLimits }));
    } catch (error) {
      throw new LinnetError("hardware", `WebGPU cannot be used: ${messageOf(error)}`);
    }
  }

  name(): string {
    const { vendor, architecture, description } = this.adapter.info;
    return description || `${vendor} ${architecture}`.trim() || "an unnamed GPU";
  }

  isSoftware(): number {
    return Number(isImitation(this.adapter));
  }

  limit(name: (typeof LIMITS)[number]): number {
    return this.device.limits[name];
  }

  async allocate(size: number): Promise<number> {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = await this.checked(`find ${size} bytes`, () =>
      this.device.createBuffer({ size, usage }),
    );
    return this.add(this.buffers, buffer);
  }

  /** `uses` has an r or a w for each buffer. Kernels compile side by side until one is needed. */
  compile(code: string, entryPoint: string, uses: string): number {
    const kernel = this.build(withEagerLogic(code), entryPoint, uses);
    const handle = this.add(this.kernels, kernel);
    kernel.then(
      (built) => this.kernels.has(handle) && this.kernels.set(handle, built),
      () => undefined, // whoever needs it is told
    );
    return handle;
  }

  async compiled(): Promise<void> {
    for (const kernel of this.kernels.values()) await kernel;
  }

  openQueue(): number {
    return this.add(this.recorders, new Recorder(this.device));
  }

  upload(queue: number, bytes: Uint8Array, target: number, offset: number): void {
    this.recorder(queue).upload(bytes, this.buffer(target), offset);
  }

  download(queue: number, source: number, offset: number, target: Uint8Array): void {
    this.recorder(queue).download(this.buffer(source), offset, target);
  }

  copy(queue: number, source: number, target: number, bytes: number): void {
    this.recorder(queue).copy(this.buffer(source), this.buffer(target), bytes);
  }

  launch(
    queue: number,
    handle: number,
    groups: number,
    buffers: Uint8Array,
    parameters: Uint8Array,
  ): Promise<void> | void {
    const record = (kernel: Kernel): void => {
      const handles = integersIn(buffers);
      this.recorder(queue).launch({
        kernel,
        groups,
        key: `${handle}:${handles.join()}`,
        buffers: Array.from(handles, (buffer) => this.buffer(buffer)),
        parameters: integersIn(parameters),
      });
    };
    const kernel = this.kernels.get(handle)!;
    return kernel instanceof Promise ? kernel.then(record) : record(kernel);
  }

  async run(queue: number): Promise<void> {
    const recorder = this.recorder(queue);
    await this.checked("run its work", () => recorder.submit());
    try {
      await recorder.receive();
    } catch (error) {
      await this.device.queue.onSubmittedWorkDone().catch(() => undefined); // a loss shows by then
      throw this.failure("give its results", messageOf(error));
    }
    this.checkLoss();
  }

  clear(queue: number): void {
    this.recorder(queue).clear();
  }

  release(handle: number): void {
    this.buffers.get(handle)?.destroy();
    this.recorders.get(handle)?.close();
    for (const table of [this.buffers, this.kernels, this.recorders]) table.delete(handle);
  }

  close(): void {
    this.device.destroy();
  }

  private add<Item>(table: Map<number, Item>, item: Item): number {
    table.set(++this.lastHandle, item);
    return this.lastHandle;
  }

  private buffer(handle: number): GPUBuffer {
    return this.buffers.get(handle)!;
  }

  private recorder(handle: number): Recorder {
    return this.recorders.get(handle)!;
  }

  private failure(action: string, cause: string): LinnetError {
    const problem = this.loss === undefined ? `WebGPU cannot ${action}` : "the GPU is lost";
    return new LinnetError("hardware", `${problem}: ${this.loss ?? cause}`);
  }

  private checkLoss(): void {
    if (this.loss !== undefined) throw this.failure("go on", "");
  }

  /** WebGPU's calls do not throw: they tell later, and only if asked. */
  private async checked<Result>(action: string, work: () => Result): Promise<Result> {
    this.device.pushErrorScope("validation");
    this.device.pushErrorScope("out-of-memory");
    let result: Result;
    let scopes: Promise<GPUError | null>[];
    try {
      result = work();
    } finally {
      scopes = [this.device.popErrorScope(), this.device.popErrorScope()];
    }
    const [memory, invalid] = await Promise.all(scopes);
    this.checkLoss();
    if (memory)
      throw new LinnetError("out-of-memory", `the GPU's memory is full: ${memory.message}`);
    if (invalid) throw this.failure(action, invalid.message);
    return result;
  }

  private async build(code: string, entryPoint: string, uses: string): Promise<Kernel> {
    const { device } = this;
    const bindings: GPUBufferBindingLayout[] = [
      { type: "uniform", hasDynamicOffset: true },
      ...Array.from(
        uses,
        (use) => ({ type: use === "w" ? "storage" : "read-only-storage" }) as const,
      ),
    ];
    const visibility = GPUShaderStage.COMPUTE;
    const groupLayout = device.createBindGroupLayout({
      entries: bindings.map((buffer, binding) => ({ binding, visibility, buffer })),
    });
    const module = device.createShaderModule({ code });
    try {
      const layout = device.createPipelineLayout({ bindGroupLayouts: [groupLayout] });
      const compute = { module, entryPoint };
      return {
        groupLayout,
        pipeline: await device.createComputePipelineAsync({ layout, compute }),
      };
    } catch (error) {
      const { messages } = await module.getCompilationInfo();
      const fault = messages.find(({ type }) => type === "error");
      const line = fault && code.split("\n")[fault.lineNum - 1];
      throw this.failure(
        `compile ${entryPoint}`,
        fault ? `${fault.message}, in ${line}` : messageOf(error),
      );
    }
  }
}
