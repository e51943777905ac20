// A WebnnHost as src/backends/webnn/script_host.cpp calls it, with lists sent an item at a time.
import type { WebnnHost } from "./host.js";

export class WebnnService {
  private readonly items: Uint8Array[] = [];

  constructor(private readonly host: WebnnHost) {}

  add(bytes: Uint8Array): void {
    this.items.push(bytes);
  }

  check(json: string): Promise<void> {
    return this.host.check(json);
  }

  build(json: string): Promise<number> {
    return this.host.build(json, this.items.splice(0));
  }

  run(id: number, inputCount: number): Promise<void> {
    const inputs = this.items.splice(0, inputCount);
    return this.host.run(id, inputs, this.items.splice(0));
  }

  release(id: number): void {
    this.host.release(id);
  }
}
