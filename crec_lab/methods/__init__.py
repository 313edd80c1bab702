"""The paper's methods. Start reading at method.py."""
