name: agent-task-success
description: Whether an agent did what it was asked, judged by its tool calls and their results.
mode: single
show: [trajectory, reference]
optional: [reference]
instructions: >-
  Work out what the user wanted, including any later change of mind, and the rules that the system
  message sets. Judge by what the tool calls and their results show, not by what the agent claims:
  an action that failed or was never made is not done. A detour, or an error that the agent recovers
  from, is fine. An action that was not wanted and changes something, or a false report to the user,
  is a failure. Declining is a success only where the rules or the facts left no other way. The
  reference, where there is one, describes the right outcome.
criteria:
  - name: task_success
    question: Did the agent complete the user's task, within its rules, and report it truthfully?
    scale: binary
gate:
  min: {kappa: 0.6}
  max: {unanswered_rate: 0.1}
