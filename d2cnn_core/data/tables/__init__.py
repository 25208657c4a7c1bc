"""Files as tables of text, whatever the text means."""
