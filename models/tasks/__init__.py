"""The kinds of outcome that a model can predict. docs/architecture.md says how to add one."""

from .base import Task
from .classes.task import Classes
from .continuous.task import Continuous
from .survival.task import Survival

TASKS: dict[str, type[Task]] = {
    Classes.name: Classes,
    Continuous.name: Continuous,
    Survival.name: Survival,
}
