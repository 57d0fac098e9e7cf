// The parts of the admin API's JSON that the console reads. Only the type checker loads this file.

/**
 * @typedef {string | number | boolean} Value
 * @typedef {{mean: number, p50: number, p95: number, p99: number}} Percentiles
 * @typedef {{key: string, old: Value, new: Value}} Difference
 * @typedef {{name: string, value: number, saturated_at: number}} Downstream
 * @typedef {{cpu_cores: number?, cpu_quota_cores: number?, memory_bytes: number?}} Process
 * @typedef {{name: string, threads: number, queued: number, mean_busy_threads: number}} Executor
 * @typedef {"succeeded" | "failed" | "panicked" | "timed_out" | "expired" | "rejected"
 *   | "discarded" | "cancelled" | "unwanted" | "abandoned"} Outcome
 */

/**
 * @typedef {object} Gauges
 * @property {number} threads
 * @property {number} busy_threads
 * @property {number?} max_threads
 * @property {number} queued
 * @property {number?} queue_capacity
 * @property {number} waiters
 * @property {number} oldest_wait_seconds
 * @property {number} jobs_waiting
 * @property {number} oldest_job_wait_seconds
 */

/**
 * @typedef {object} Kind
 * @property {string} kind
 * @property {number} arrival_rate
 * @property {number} goodput_rate
 * @property {number} cancellation_rate
 * @property {number} failure_rate
 * @property {number} rejection_rate
 * @property {number?} mean_queue_wait_seconds
 * @property {number?} mean_run_time_seconds
 * @property {number} mean_busy_threads
 */

/**
 * @typedef {object} Summary
 * @property {string?} time
 * @property {number} seconds
 * @property {Gauges} gauges
 * @property {Record<Outcome, number>} counts
 * @property {number} arrival_rate
 * @property {number} goodput_rate
 * @property {Percentiles?} queue_wait_seconds
 * @property {Percentiles?} run_time_seconds
 * @property {number} mean_busy_threads
 * @property {number} mean_wasted_threads
 * @property {Kind[]} kinds
 */

/**
 * @typedef {object} Guard
 * @property {string} verdict
 * @property {number} seconds
 * @property {number} watched_seconds
 * @property {string[]} findings
 */

/**
 * @typedef {object} Status
 * @property {string} name
 * @property {"pool" | "limiter"} resource
 * @property {string} state
 * @property {boolean} critical
 * @property {boolean} in_use
 * @property {number} revision
 * @property {Record<string, Value>} settings
 * @property {Record<string, {layer: string, expires: string?}>} origins
 * @property {Record<string, [Value, Value] | undefined>} bounds
 * @property {Guard?} guard
 * @property {string[]} warnings
 * @property {Gauges} gauges
 * @property {Summary} recent
 */

/**
 * @typedef {object} Health
 * @property {{name: string, error: string?, failing_since: string?}?} source
 * @property {string?} history_file_error
 * @property {string[]} problems
 * @property {string[]} warnings
 * @property {{name: string, sent: number, error: string?}[]} notifiers
 */

/**
 * @typedef {object} Overview
 * @property {Status[]} pools
 * @property {Status[]} limiters
 * @property {Executor[]} executors
 * @property {JobQueue[]} jobs
 * @property {string?} fleet
 * @property {Downstream[]} downstream
 * @property {Process} process
 * @property {Health} health
 */

/**
 * @typedef {{waiting: number, scheduled: number, running: number, dead: number, oldest_wait_seconds: number}} JobCounts
 * @typedef {JobCounts & {kind: string, paused: boolean}} JobBacklog
 * @typedef {JobBacklog & {succeeded: number, cancelled: number}} JobKind
 * @typedef {JobCounts & {name: string, error: string?, kinds: JobBacklog[], paused_kinds: string[], operable: boolean}} JobQueue
 * @typedef {"scheduled" | "waiting" | "running" | "succeeded" | "dead" | "cancelled"} JobState
 * @typedef {{time: string, kinds: JobKind[], schedules: JobSchedule[]}} JobTotals
 * @typedef {{jobs: Job[], next: number?}} JobPage
 * @typedef {{total: number, done: number, skipped: number, warnings: string[]}} JobOutcome
 */

/**
 * What the address says of jobs: a queue, and either one job or the filters of its list.
 * @typedef {{queue: string, job?: string?, state?: string?, kind?: string?, before?: string?}} JobPlace
 */

/**
 * @typedef {object} Job
 * @property {number} id
 * @property {string} kind
 * @property {JobState} state
 * @property {number} priority
 * @property {number} attempts
 * @property {number?} max_attempts
 * @property {string} created
 * @property {string} due
 * @property {string?} finished
 * @property {string?} slot
 * @property {boolean} suspect
 * @property {{done: number, total: number}?} progress
 * @property {JobContent?} content
 */

/**
 * @typedef {object} JobContent
 * @property {string?} payload
 * @property {string?} result
 * @property {{attempt: number, time: string, message: string}[]} errors
 * @property {string?} unique_key
 * @property {string?} trace
 */

/**
 * @typedef {object} JobSchedule
 * @property {string} name
 * @property {string} kind
 * @property {string} expression
 * @property {string} zone
 * @property {string?} last_run
 * @property {number?} last_job
 * @property {JobState?} last_state
 * @property {string?} next_run
 * @property {boolean} active
 */

/**
 * @typedef {object} Fleet
 * @property {string} name
 * @property {{revision: number, settings: Record<string, Record<string, string>>, rollout: Rollout?}} last
 * @property {string?} verdict
 * @property {string[]} findings
 * @property {string[]} warnings
 * @property {Instance[]} instances
 * @property {FleetPool[]} pools
 * @property {{name: string, permits: number, shares: Share[]}[]} budgets
 */

/**
 * @typedef {object} Rollout
 * @property {number} revision
 * @property {string[]} changes
 * @property {Record<string, string>} canaries
 * @property {number} guard_seconds
 * @property {boolean} hold
 */

/**
 * @typedef {object} Instance
 * @property {string} id
 * @property {string} name
 * @property {Record<string, string>} labels
 * @property {boolean} live
 * @property {number} silent_seconds
 * @property {boolean} canary
 * @property {number} revision
 * @property {string?} refusal
 * @property {Record<string, string[]>} overridden
 */

/**
 * @typedef {object} FleetPool
 * @property {string} name
 * @property {string} resource
 * @property {number} instances
 * @property {number} arrival_rate
 * @property {number} goodput_rate
 * @property {number} mean_busy_threads
 * @property {number} mean_backlog
 * @property {Percentiles?} queue_wait_seconds
 * @property {Percentiles?} run_time_seconds
 * @property {Record<string, Record<string, string[]>>} drift
 */

/** @typedef {{instance: string, live: boolean, permits: number, floor: number, demand: number}} Share */

/**
 * @typedef {object} Task
 * @property {string} kind
 * @property {string?} id
 * @property {string} location
 * @property {number} queue_wait_seconds
 * @property {number} run_time_seconds
 */

/**
 * @typedef {object} Diagnosis
 * @property {string} name
 * @property {string} cause
 * @property {string} summary
 * @property {string[]} findings
 * @property {string} advice
 * @property {Record<string, string>} change
 * @property {string?} command
 * @property {string[]} kinds
 * @property {Task[]} stuck
 * @property {string?} since
 * @property {Summary?} baseline
 */

/**
 * @typedef {object} Alert
 * @property {string} rule
 * @property {string?} name
 * @property {string} severity
 * @property {string} since
 * @property {string} summary
 */

/**
 * @typedef {object} Revision
 * @property {number} revision
 * @property {string} time
 * @property {string} trigger
 * @property {string?} author
 * @property {string?} reason
 * @property {Difference[]} differences
 * @property {Record<string, Value>} settings
 * @property {string?} expires
 * @property {Guard?} guard
 */

/**
 * @typedef {object} Receipt
 * @property {boolean} applied
 * @property {number} revision
 * @property {Difference[]} differences
 * @property {string[]} warnings
 */

export {};
