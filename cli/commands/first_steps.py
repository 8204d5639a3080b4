"""`unitgloss demo` and `doctor`, whose functions do their own printing."""

from ..demo import demo as run_demo
from ..doctor import doctor as run_doctor
from ..flags import command

demo = command()(run_demo)
doctor = command(flags=["model"])(run_doctor)
