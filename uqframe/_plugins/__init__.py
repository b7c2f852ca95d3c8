"""Loading plugins, and choosing among their adapters, agents and measures."""
