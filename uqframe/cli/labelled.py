from uqframe.cli.reading.labelled import load_labelled

__all__ = ["load_labelled"]
