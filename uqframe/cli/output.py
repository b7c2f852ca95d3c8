from uqframe.cli.writing import check_output, whole_file

__all__ = ["check_output", "whole_file"]
