"""From vectors to scores: transforms, PLDA, adaptation, tuning and scoring."""
