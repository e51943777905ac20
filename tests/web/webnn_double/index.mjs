// A stand-in for a browser's WebNN, written from the specification: it checks what it is given as
// the specification's steps do, and computes the results. It has only the operators that Linnet
// uses. It is stricter than Web IDL, which would ignore a misspelt option and convert a wrong type.
// Integers are held as doubles, so they are exact only up to 2^53.
import { MLGraphBuilder } from "./builder.mjs";
import { MLContext } from "./context.mjs";

/**
 * Defines `navigator.ml` and `MLGraphBuilder` in `scope`. `settings` may be changed at any time,
 * and so may the `settings` of what this returns, which are the same object:
 *
 *   lacksOperators, lacksTypes  lists of names, which opSupportLimits() reflects
 *   refusesContext, failsBuild  a message with which that step fails
 *   losesContextAtDispatch      the number, from 1, of the dispatch at which its context is lost
 */
export function install(scope, settings = {}) {
  const device = {
    settings,
    contexts: new Set(),
    dispatches: 0,
    live: new Set(), // graphs and tensors that have not been destroyed
    operatorsUsed: new Set(),
    loseContexts(message = "the device was removed") {
      for (const context of device.contexts) context._lose(message);
    },
  };
  const ml = {
    async createContext() {
      if (settings.refusesContext) {
        throw new DOMException(settings.refusesContext, "NotSupportedError");
      }
      return new MLContext(device);
    },
  };
  scope.navigator ??= {};
  Object.defineProperty(scope.navigator, "ml", { value: ml, configurable: true });
  scope.MLGraphBuilder = MLGraphBuilder;
  return device;
}
