#' Check fits by simulation
#'
#' Simulates responses on the observed sequences, refits them, and reports parameter recovery for
#' one fit, a confusion matrix for several, a p-value with `test` or `null`, and power with `sizes`.
#' The options from `family` onward apply with a `formula`.
#'
#' @inheritParams sr_fit
#' @param source A fit or its folder, a list of them, or a table of trials with a `formula` and
#'   `parameters`.
#' @param formula With a table, the response and the terms.
#' @param replicates How many data sets to simulate, of each model and size. Default: 100.
#' @param sizes The numbers of subjects to simulate. Default: as many as there are.
#' @param test A learned term, to test against simulations of the model without it.
#' @param null A simpler fit or its folder, to test against simulations of it.
#' @param parameters The truth: the group's means by name, in which `"sr.gamma~age"` is a slope on
#'   the fitting scale, or a table like a fit's `subjects`. What is not named is taken from the fit.
#' @param spread The true standard deviations between subjects by name, on the fitting scales.
#' @param seed The seed. If not given, the `folder`'s, or one is drawn from R's generator.
#' @param folder Where to keep each replicate, go on from those there, and write the results.
#' @param method How to refit. Default: as each was fitted.
#' @param starts How many starts to search from. Default: as each was fitted.
#' @returns A [result][sr_result] with the main table for the given options. Its kinds are
#'   `"parameters"`, `"replicates"`, `"subjects"`, `"confusion"`, `"scores"`, `"test"`, `"null"` and
#'   `"power"`, where they apply.
#' @examples
#' sr_recover(sr_fit(cars, dist ~ speed), replicates = 200)
#' @export
sr_recover <- function(source, formula = NULL, replicates = NULL, sizes = NULL, test = NULL,
                       null = NULL, parameters = NULL, spread = NULL, seed = NULL, folder = NULL,
                       method = NULL, starts = NULL, iterations = NULL, family = NULL,
                       subject = NULL, score = NULL, score_first = NULL, episode = NULL,
                       options = NULL, lapse = NULL, graph = NULL, directed = NULL,
                       experience = NULL, states = NULL, group = NULL, threads = NULL,
                       weight = NULL, repeats = NULL, order = NULL, filter = NULL, encoding = NULL,
                       na_values = NULL, sheet = NULL) {
  arguments <- collect_options()
  arguments$parameters <- as_numbers(parameters, "`parameters`")
  arguments$null <- if (!is.null(null)) as_pointers(load_named_fits(list(null)))[[1]]
  arguments$folder <- as_path(folder)
  if (!is.null(folder) && !is_string(folder)) {
    abort_invalid_type("`folder`", "one path", folder)
  }
  if (!any(file.exists(file.path(folder, "recovery.jsonl")))) {
    arguments$seed <- resolve_seed(seed)
  }
  native_result <- if (is.null(formula)) {
    run_command("recover", as_pointers(load_named_fits(source)), arguments)
  } else {
    arguments <- convert_model_options(source, arguments)
    run_command("recover", as_data(source), arguments)
  }
  new_result(native_result, threads)
}
