// What the WebAssembly module imports from its host, besides Emscripten's own library.
addToLibrary({
  linnet_wait_for__deps: ["$Emval"],
  linnet_wait_for: (promise) => Emval.toValue(promise).then(Emval.toHandle),
  // Made to suspend only where that is possible, so that the same module loads everywhere.
  linnet_wait_for__postset:
    "if (Module['suspends']) _linnet_wait_for = new WebAssembly.Suspending(_linnet_wait_for);",

  emscripten_num_logical_cores: () => Module["threads"] ?? 1,
});
