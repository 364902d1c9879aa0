"""Small helpers that any part of `turns` may import. They import nothing else from it."""
