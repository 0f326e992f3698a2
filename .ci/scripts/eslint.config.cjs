const js = require("@eslint/js");

module.exports = [js.configs.recommended, {
  languageOptions: { ecmaVersion: 2022, sourceType: "script" },
  rules: {
    // A page's scripts are joined into one. tsc sees them together, and finds undefined names.
    "no-undef": "off",
    "no-unused-vars": ["error", { vars: "local" }],
    "eqeqeq": ["error", "always", { null: "ignore" }],
    "no-eval": "error",
    "no-var": "error",
    "prefer-const": "error",
    "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map(
      (property) => ({ property, message: "Users' text must stay text: use element()." }))],
  },
}];
