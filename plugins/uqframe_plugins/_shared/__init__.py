"""Private code that several built-in plugins need."""
