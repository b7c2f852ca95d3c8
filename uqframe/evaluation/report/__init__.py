"""Figures and the HTML page. Only this package loads matplotlib and jinja2."""
