"""The readers' remarks, for the commands."""

from nearhit._utils.remarks import Part, Remarks, counted, message_of, option_with, quoted, refusal

__all__ = ["Part", "Remarks", "counted", "message_of", "option_with", "quoted", "refusal"]
