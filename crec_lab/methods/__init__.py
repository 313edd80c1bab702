"""The paper's methods. Start reading at method.py."""

from crec_lab.methods.method import Method
from crec_lab.methods.options import inherit_options

inherit_options(Method)
