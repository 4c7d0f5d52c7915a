#' Predict from a fit
#'
#' Returns each row's expected response at its subject's estimates, which for a posterior are the
#' posterior means. For choices it is the probability of the chosen option. A row with a missing
#' term, such as the first of an episode, gets `NA`.
#'
#' Learners start from their initial values in `newdata`, and its rows are filtered and sorted as
#' the fit's were. It needs the response only for choices. A fitted subject keeps their states and
#' their `group` covariates, so give other covariates to a new subject. At the group means, a
#' `shift` is a fraction of the average of the smallest responses of the subjects.
#'
#' @param object A fit from [sr_fit()].
#' @param newdata A data frame, or paths. Default: the fitted trials.
#' @param re.form As in lme4, `NA` or `~0` predicts every row at the group means.
#' @param allow.new.levels Predict a subject who is not in the fit at the group means, instead of
#'   failing.
#' @param type Only "response".
#' @param ... Not used.
#' @returns A vector with one value for each row.
#' @examples
#' predict(sr_fit(cars, dist ~ speed), data.frame(speed = c(10, 20)))
#' @importFrom stats predict
#' @export
predict.sr_fit <- function(object, newdata = NULL,
                           re.form = NULL, allow.new.levels = FALSE, # nolint: object_name_linter.
                           type = "response", ...) {
  if (!identical(type, "response")) {
    abort_srkit("`type` must be \"response\", not ", deparse1(type))
  }
  trials <- predict_trials(object, newdata, re.form, allow.new.levels, ...)
  trials[[ncol(trials) - 2]]
}

# Returns the table of trials, whose last columns are the prediction, the residual and `scored`.
predict_trials <- function(fit, newdata,
                           re.form = NULL, allow.new.levels = FALSE, # nolint: object_name_linter.
                           ...) {
  rlang::check_dots_empty(call = find_entry_call())
  check_flag(allow.new.levels, "allow.new.levels")
  if (!is.null(re.form) && !deparse1(re.form) %in% c("NA", "~0")) {
    abort_srkit("`re.form` must be NULL, NA or ~0, not ", deparse1(re.form))
  }
  if (is.null(newdata) && is.null(re.form)) {
    return(query_table(fit, "table", kind = "trials"))
  }
  level <- if (allow.new.levels) "subject_or_group" else "subject"
  arguments <- as.list(get_handle(fit)$arguments)
  input_names <- c("order", "filter", "encoding", "na_values", "sheet")
  options <- c(
    list(level = if (is.null(re.form)) level else "group"),
    if (!is.null(newdata)) list(data = as_data(newdata)),
    lapply(arguments[intersect(input_names, names(arguments))], as_option)
  )
  tryCatch(
    rlang::exec(query_table, fit, "predict", !!!options),
    srkit_data_error = function(error) {
      message <- sub("`allow_new_levels`", "`allow.new.levels = TRUE`", error$message, fixed = TRUE)
      abort_srkit(message, kind = "data")
    }
  )
}
