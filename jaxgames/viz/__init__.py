"""Drawing: a canvas for frames, films and plots."""
