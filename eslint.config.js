import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['build/'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'no-restricted-properties': ['error', ...['innerHTML', 'outerHTML', 'insertAdjacentHTML']
        .map((property) => ({ property, message: 'Traced text must stay text.' }))],
    },
  },
  { files: ['src/**'], languageOptions: { globals: globals.browser } },
  { files: ['qa/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
