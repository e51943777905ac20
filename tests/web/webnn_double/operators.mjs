// An operator has `operands`, with the `types` and `ranks` that each allows, and `add(use, ...)`,
// which takes the method's arguments. That calls `use(role, operand)` for each operand, checks the
// rest, and gives the result's `shape`, its `dataType` if that is not the first operand's, and
// `compute(elementsOf)`.
import { ELEMENTWISE } from "./elementwise.mjs";
import { MOVEMENT } from "./movement.mjs";
import { REDUCTIONS } from "./reductions.mjs";
import { WINDOWS_AND_PRODUCTS } from "./windows.mjs";

export const OPERATORS = { ...ELEMENTWISE, ...MOVEMENT, ...REDUCTIONS, ...WINDOWS_AND_PRODUCTS };
