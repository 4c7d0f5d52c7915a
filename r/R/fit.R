#' Fit a model of reaction times or choices
#'
#' @section Terms:
#' * `sr(s)`: the prediction of this row's state by an SR learned from the preceding rows.
#' * `sr(a, b)`: the SR from `a` to `b`, solved on `graph` or learned from `experience`.
#' * `recency(s)`: a decaying trace of past visits to this row's state.
#' * `repeat(s)`: whether an option was the last choice in this state.
#' * `sr_value(s, reward)`, `mb_value()` and `mf_value()`: each option's value under an SR,
#'   model-based or model-free learner. The column of next states is given as `` `next` = ``.
#' * `x`, `numeric(x)`, `factor(x)`, `C(x, ref = "b")`, `log(x)`, `x:y` and `x * y`.
#'
#' A learner's `alpha` and `gamma` are fitted unless they are given, as in `sr(node, gamma = 0)`,
#' and its `lambda` is 0 unless it is given or `free`. A setting may be an R expression. There are
#' no terms for random effects, because with `subject` every parameter varies by subject.
#'
#' @inheritParams sr_walk
#' @inheritParams sr_learn
#' @param data One row a trial, in the order in which they were seen: a data frame, or paths.
#' @param formula The response and the terms, such as `rt ~ sr(node) + recency(node)`. It may also
#'   be a string, and may come first.
#' @param family `"normal"`, `"lognormal"`, `"shifted-lognormal"`, `"gamma"`, `"bernoulli"` or
#'   `"choice"`. If not given, normal, or choice with `options`.
#' @param subject The columns that tell subjects apart. If not given, a grouped data frame's.
#' @param score Only rows where this column is true are scored. Every row teaches the learners.
#' @param score_first Also score the first row of each episode, with `sr` = 0.
#' @param episode A change in these columns clears traces and breaks the sequence.
#' @param options For choices, the columns that hold the options. In the formula, `option` is each.
#' @param lapse Fit a share of choices that are made at random.
#' @param graph The graph on which `sr(a, b)` is solved: anything that [sr_solve()] takes. If its
#'   edge list has the `subject` columns, each subject has their own.
#' @param directed That graph's edges go only one way.
#' @param experience What `sr(a, b)` is learned from: anything that [sr_learn()] takes. If it has
#'   the `subject` columns, each subject learns from their own rows.
#' @param states Every state of the learners. If not given, those in each subject's rows.
#' @param group Columns with one value a subject, on which the group's means depend.
#' @param method `"hierarchical"`, `"ml"` (each subject alone) or `"pooled"` (shared rates). If not
#'   given, hierarchical, or ml for one subject.
#' @param starts How many starts to search from. If not given, 1 for hierarchical, and else more,
#'   the more rates are free.
#' @param iterations For hierarchical, the most iterations. Default: 300.
#' @returns A list of the class `sr_fit`, with the tibbles `group` and `subjects`, the `warnings`,
#'   and `methods`, a paragraph for a methods section. See [tidy.sr_fit()] for its methods.
#' @examples
#' trials <- sr_walk("community", steps = 500, seed = 1)
#' trials$rt <- rlnorm(500, 6, 0.2)
#' fit <- sr_fit(trials, rt ~ sr(to, alpha = 0.2, gamma = 0.7), family = "lognormal")
#' tidy(fit)
#' @export
sr_fit <- function(data, formula, family = NULL, subject = NULL, score = NULL, score_first = NULL,
                   episode = NULL, options = NULL, lapse = NULL, graph = NULL, directed = NULL,
                   experience = NULL, states = NULL, group = NULL, method = NULL, starts = NULL,
                   iterations = NULL, seed = NULL, threads = NULL, weight = NULL, repeats = NULL,
                   order = NULL, filter = NULL, encoding = NULL, na_values = NULL, sheet = NULL) {
  arguments <- collect_options()
  if (inherits(data, "formula")) {
    arguments$formula <- data
    data <- formula
  }
  arguments$seed <- resolve_seed(seed)
  arguments <- convert_model_options(data, arguments)
  prototypes <- if (is.data.frame(data)) as.list(data)[intersect(arguments$subject, names(data))]
  fit <- new_result(run_command("fit", as_data(data), arguments), threads, prototypes)
  assign("data", if (is.data.frame(data)) data, envir = get_handle(fit))
  signal_warnings(fit$warnings)
  fit
}

convert_model_options <- function(data, arguments) {
  arguments$formula <- format_formula(arguments[["formula"]])
  arguments$subject <- arguments[["subject"]] %||% get_grouping_columns(data)
  arguments$graph <- as_graph(arguments[["graph"]], arguments[["states"]], arguments[["directed"]])
  experience <- arguments[["experience"]]
  arguments$experience <- if (!is.null(experience)) as_data(experience)
  arguments
}

format_formula <- function(formula) {
  if (is_string(formula)) {
    return(formula)
  }
  if (!inherits(formula, "formula")) {
    abort_invalid_type("`formula`", "a formula, like rt ~ sr(node)", formula)
  }
  text <- deparse(substitute_settings(formula, environment(formula)), 500L)
  gsub("\\brepeat[ _]\\(", "repeat(", paste(trimws(text), collapse = " "))
}

# Returns `expression` with each named setting replaced by its value in `scope`.
substitute_settings <- function(expression, scope) {
  if (!is.call(expression)) {
    return(expression)
  }
  parts <- lapply(as.list(expression), substitute_settings, scope)
  # deparse() would format `repeat`(s) as the loop keyword, without parentheses.
  if (identical(parts[[1]], quote(`repeat`)) && !is.call(parts[[2]])) {
    parts[[1]] <- quote(repeat_)
  }
  for (key in setdiff(names(parts), c("", "next"))) {
    parts[[key]] <- evaluate_setting(parts[[key]], scope)
  }
  as.call(parts)
}

# Evaluates `setting` in `scope`. A name with no scalar value, such as `free`, is a keyword of the
# formula, and is returned unchanged.
evaluate_setting <- function(setting, scope) {
  value <- if (is.name(setting)) get0(as.character(setting), scope) else eval(setting, scope)
  is_value <- is.atomic(value) && length(value) == 1
  if (!is_value && !is.name(setting)) {
    abort_srkit("a setting in a formula must be one value, not ", deparse1(setting))
  }
  if (is_value) as.vector(value) else setting
}

new_fit <- function(handle, metadata, prototypes) {
  handle$overview <- as_table(metadata$more$overview)
  handle$reading <- metadata$more$reading
  handle$response <- metadata$more$response
  group <- as_table(query_result("table", handle, kind = "group"))
  subjects <- as_table(query_result("table", handle, kind = "subjects"))
  fit <- list(
    formula = metadata$more$formula,
    group = group,
    subjects = restore_column_types(subjects, prototypes),
    warnings = metadata$warnings,
    methods = metadata$more$methods,
    seed = metadata$more$seed
  )
  structure(fit, srkit = handle, class = "sr_fit")
}
