"""What `uqframe score` does, apart from its options, so that ``--help`` need not load it."""
