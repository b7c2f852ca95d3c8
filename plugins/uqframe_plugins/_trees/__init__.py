"""Binary trees as flat arrays, and the walk from rows to their leaves."""
