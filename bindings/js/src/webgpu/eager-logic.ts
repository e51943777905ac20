// A browser makes a branch of every && and ||. A kernel has dozens in its inner loop, to tell padding
// from data, and SwiftShader then takes minutes and gigabytes to compile it. The engine's conditions
// have no effects, and WGSL makes every read and division safe, so both sides may be evaluated.

/** What begins or ends an expression, and the two operators. */
const DELIMITER = /(&&|\|\||[()[\],;{}]|(?<![=!<>])=(?!=)|\breturn\b)/;

interface Level {
  /** What comes before the current expression. */
  done: string;
  operands: string[];
  operator: string;
}

function newLevel(): Level {
  return { done: "", operands: [""], operator: "" };
}

// WGSL does not let && and || mix without parentheses, so an expression has one of them.
function endExpression(level: Level): void {
  const { operands, operator } = level;
  level.done += operands.length === 1 ? operands[0] : `(${operands.join(`) ${operator} (`)})`;
  level.operands = [""];
}

/** Rewrites `a < b && c` as `(a < b) & (c)`, and || likewise. */
export function withEagerLogic(code: string): string {
  const outer: Level[] = [];
  let level = newLevel();
  const append = (text: string): void => {
    level.operands[level.operands.length - 1] += text;
  };
  for (const [index, token] of code.split(DELIMITER).entries()) {
    if (index % 2 === 0) {
      append(token);
    } else if (token === "&&" || token === "||") {
      level.operator = token[0];
      level.operands.push("");
    } else if (token === "(" || token === "[") {
      append(token);
      outer.push(level);
      level = newLevel();
    } else if (token === ")" || token === "]") {
      endExpression(level);
      const inside = level.done;
      level = outer.pop()!;
      append(inside + token);
    } else {
      endExpression(level);
      level.done += token;
    }
  }
  endExpression(level);
  return level.done;
}
