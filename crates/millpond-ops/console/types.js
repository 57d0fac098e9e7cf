// The console's names for the admin API's JSON, and types of its own. Only the type checker loads this file.

/** @import * as Answers from "./answers.js" */

/**
 * @typedef {Answers.Alert} Alert
 * @typedef {Answers.CallerGroup} CallerGroup
 * @typedef {Answers.Assessment} Diagnosis
 * @typedef {Answers.Difference} Difference
 * @typedef {Answers.ExecutorStatus} Executor
 * @typedef {Answers.FleetStatus} Fleet
 * @typedef {Answers.FleetPool} FleetPool
 * @typedef {Answers.Gauges} Gauges
 * @typedef {Answers.GuardReport} Guard
 * @typedef {Answers.Health} Health
 * @typedef {Answers.Incident} Incident
 * @typedef {Answers.IncidentList} IncidentList
 * @typedef {Answers.IncidentMoment} IncidentMoment
 * @typedef {Answers.IncidentSubject} IncidentSubject
 * @typedef {Answers.IncidentSummary} IncidentSummary
 * @typedef {Answers.Instance} Instance
 * @typedef {Answers.StoredJob} Job
 * @typedef {Answers.JobContent} JobContent
 * @typedef {Answers.JobKindTotals} JobKind
 * @typedef {Answers.JobOutcome} JobOutcome
 * @typedef {Answers.JobPage} JobPage
 * @typedef {Answers.JobQueueStatus} JobQueue
 * @typedef {Answers.JobSchedule} JobSchedule
 * @typedef {Answers.StoredJobState} JobState
 * @typedef {Answers.JobTotals} JobTotals
 * @typedef {Answers.LeftBehind} LeftBehind
 * @typedef {Answers.Overview} Overview
 * @typedef {Answers.Permits} Permits
 * @typedef {Answers.Receipt} Receipt
 * @typedef {Answers.Revision} Revision
 * @typedef {Answers.Rollout} Rollout
 * @typedef {Answers.StackFrame} StackFrame
 * @typedef {Answers.StackGroup} StackGroup
 * @typedef {Answers.Stacks} Stacks
 * @typedef {Answers.Status} Status
 * @typedef {Answers.Summary} Summary
 * @typedef {Answers.RunningTask} Task
 * @typedef {Answers.Value} Value
 * @typedef {keyof Answers.Counts} Outcome
 */

/**
 * What the address says of jobs: a queue, and either one job or the filters of its list.
 * @typedef {{queue: string, job?: string?, state?: string?, kind?: string?, before?: string?}} JobPlace
 */

export {};
