// `./dev lint` installs these packages from requirements/eslint, outside the checkout.
const js = require("@eslint/js");
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
  js.configs.recommended,
  ...typescript.config({
    files: ["bindings/js/**/*.{ts,mts}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: __dirname } },
    rules: { "@typescript-eslint/explicit-module-boundary-types": "error" },
  }),
  { files: ["*.cjs"], languageOptions: { globals: globals.node } },
  {
    files: ["bindings/js/native/library.js"],
    languageOptions: {
      globals: { addToLibrary: "readonly", Emval: "readonly", Module: "readonly" },
    },
  },
  {
    files: ["tests/web/**/*.mjs", "bench/**/*.mjs"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
  {
    files: ["apps/server/page/*.js", "bindings/js/**/*.ts"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      // Users' text stays text.
      "no-restricted-properties": [
        "error",
        { property: "innerHTML" },
        { property: "outerHTML" },
        { property: "insertAdjacentHTML" },
      ],
    },
  },
];
