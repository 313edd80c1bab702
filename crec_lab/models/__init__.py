"""The backbones. Start reading at mattnet.py."""
