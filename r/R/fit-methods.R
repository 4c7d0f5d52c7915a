#' Methods for a fit
#'
#' * `tidy()`: each parameter's mean and slopes on the unconstrained (fitting) scale, with the mean
#'   also on the constrained scale in `natural`. A posterior adds each parameter's SD between
#'   subjects. The other kinds are each subject's estimates, the priors, and the draws.
#' * `glance()`: a one-row summary of the fit, with the values of [logLik.sr_fit()], and for a
#'   posterior the largest `rhat` and the smallest `ess`.
#' * `augment()`: the trials, with each learned term's value, `.fitted`, `.resid` and `.scored`.
#'   With `newdata`, its rows as [predict.sr_fit()] predicts them, without `.scored`.
#' * `fitted()`, `residuals()` and `nobs()`: `.fitted`, `.resid`, and the number of scored rows.
#' * `simulate()`: the trials with simulated responses, numbered by `.simulation`.
#' * `plot()`: `"predictions"`, `"estimates"`, the likelihood's `"surface"`, the learned
#'   `"matrix"`, or a posterior's `"predictive"` distribution or `"trace"`.
#'
#' [sr_save()] writes a fit's directory, which includes a report.
#'
#' @param x,object A fit from [sr_fit()].
#' @inheritParams sr_result
#' @inheritParams sr_walk
#' @inheritParams predict.sr_fit
#' @param conf.int Replace the 95% limits `lower` and `upper` by `conf.low` and `conf.high`.
#' @param conf.level With `conf.int`, the probability of those limits and of the natural ones.
#' @param nsim The number of data sets to simulate.
#' @param new_subjects Sample each subject's parameters from a hierarchical fit's group
#'   distribution.
#' @param ... For `augment()` and `fitted()`, the other arguments of [predict.sr_fit()].
#' @returns A tibble, a vector, or for `plot()` `x`.
#' @seealso [summary.sr_fit()], [coef.sr_fit()], [update.sr_fit()] and [as_draws.sr_fit()].
#' @examples
#' fit <- sr_fit(cars, dist ~ speed)
#' tidy(fit, conf.int = TRUE)
#' glance(fit)
#' augment(fit)
#' @export
tidy.sr_fit <- function(x, kind = c("group", "subjects", "priors", "draws"),
                        conf.int = FALSE, conf.level = 0.95, ...) { # nolint: object_name_linter.
  rlang::check_dots_empty()
  kind <- rlang::arg_match(kind)
  check_flag(conf.int, "conf.int")
  if (kind != "group") {
    if (conf.int) {
      abort_srkit("`conf.int` applies only to the kind \"group\"")
    }
    return(if (kind == "subjects") x$subjects else query_table(x, "table", kind = kind))
  }
  table <- rename_columns(query_table(x, "table"), c("se", "p"), c("std.error", "p.value"))
  if (!conf.int) {
    return(table)
  }
  intervals <- compute_intervals(x, conf.level, "conf.level")
  table[names(intervals)] <- intervals
  rename_columns(table, c("lower", "upper"), c("conf.low", "conf.high"))
}

rename_columns <- function(table, old_names, new_names) {
  names(table)[match(old_names, names(table))] <- new_names
  table
}

#' @rdname tidy.sr_fit
#' @export
glance.sr_fit <- function(x, ...) {
  overview <- as_table(get_details(x)$overview)
  group <- query_table(x, "table")
  reduce_present <- function(values, reduce) {
    if (all(is.na(values))) NA_real_ else reduce(values, na.rm = TRUE)
  }
  overview$rhat <- reduce_present(group$rhat, max)
  overview$ess <- reduce_present(group$ess, min)
  overview
}

#' @rdname tidy.sr_fit
#' @export
augment.sr_fit <- function(x, newdata = NULL, ...) {
  trials <- predict_trials(x, newdata, ...)
  fit_columns <- trials[ncol(trials) - 2:0]
  names(fit_columns) <- c(".fitted", ".resid", ".scored")
  is_fitted_table <- is.null(newdata) && any(fit_columns$.scored == 1)
  fit_columns$.scored <- if (is_fitted_table) fit_columns$.scored == 1
  input <- if (is.null(newdata)) get_handle(x)$data else if (is.data.frame(newdata)) newdata
  trials <- merge_with_input(trials[seq_len(ncol(trials) - 3)], input)
  trials[names(fit_columns)] <- fit_columns
  trials
}

# Returns the data frame `input` with the new and the `changed` columns of `table`. The other input
# columns keep their types.
merge_with_input <- function(table, input, changed = NULL) {
  input <- as_plain_tibble(input %||% table)
  copied_names <- c(setdiff(names(table), names(input)), changed)
  input[copied_names] <- table[copied_names]
  input
}

#' @rdname tidy.sr_fit
#' @importFrom stats simulate
#' @export
simulate.sr_fit <- function(object, nsim = 1, seed = NULL, new_subjects = NULL, ...) {
  rlang::check_dots_empty()
  check_count(nsim, "nsim")
  response <- get_details(object)$response
  simulate_once <- function(seed) {
    table <- query_table(object, "simulate", seed = seed, new_subjects = new_subjects)
    merge_with_input(table, get_handle(object)$data, response)
  }
  data_sets <- lapply(resolve_seed(seed) + seq_len(nsim) - 1, simulate_once)
  vctrs::vec_rbind(!!!data_sets, .names_to = ".simulation")
}

#' @rdname tidy.sr_fit
#' @export
plot.sr_fit <- function(x, kind = NULL, file = NULL, ...) {
  plot.sr_result(x, kind, file, ...)
}

#' @rdname tidy.sr_fit
#' @importFrom stats fitted
#' @export
fitted.sr_fit <- function(object, ...) {
  augment(object, ...)$.fitted
}

#' @rdname tidy.sr_fit
#' @importFrom stats residuals
#' @export
residuals.sr_fit <- function(object, ...) {
  augment(object, ...)$.resid
}

#' @rdname tidy.sr_fit
#' @importFrom stats nobs
#' @export
nobs.sr_fit <- function(object, ...) {
  get_details(object)$overview$nobs
}
