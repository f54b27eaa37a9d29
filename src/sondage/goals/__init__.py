"""What a study is for, and the search for its next runs. Importing this package does not import SciPy."""

from sondage.goals.goal import Answer, Goal
from sondage.goals.kinds import goal_from

__all__ = ["Answer", "Goal", "goal_from"]
