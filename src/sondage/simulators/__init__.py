"""Running a function or a program, here or elsewhere, without losing a run.

A driver needs these, each imported from its own module so that a run's process starts fast:

- `settings.SimulatorSettings`: the `[simulator]` table of study.toml.
- `command.CommandSimulator(settings, study_folder)`, with `check`, `fingerprint` and `reread`.
- `function.FunctionSimulator(simulate, outputs, study_folder=None)`.
- `runner.open_runner(simulator, workers=1, executor=None)`, which gives a `runner.Runner`.
- `fidelities.check_all` and `fidelities.open_runners`, for a command at each fidelity.
- `outcome.Outcome`: how a run ended.
"""
