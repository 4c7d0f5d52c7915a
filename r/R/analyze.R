#' Analyse a learned or a solved SR
#'
#' @inheritParams sr_solve
#' @param analysis `"fields"`, `"spectrum"`, `"subgoals"`, `"similarity"`, `"first-occupancy"`,
#'   `"predecessors"` or `"default"`.
#' @param source An SR from [sr_learn()] or [sr_solve()], the path of a saved one, or any graph
#'   that [sr_solve()] takes. It may also come first, as in a pipe.
#' @param rows The only rows to give, or the states to compare.
#' @param columns The only columns to give, or to compare by. If not given, fields are a dozen.
#' @param components The number of eigenvectors. Default: 12.
#' @param groups The number of communities. If not given, the spectrum's largest gap decides.
#' @param metric How rows are compared: correlation, cosine or euclidean. Default: correlation.
#' @param reward For the default representation, what terminal states pay.
#' @param lambda Its cost of departing from the default moves. Default: 1.
#' @param step_reward What each of its steps pays. If not given, lambda times log gamma.
#' @param barriers A list of pairs of states that no move joins any longer.
#' @returns A [result][sr_result]. A spectrum also has the kind `"eigenvalues"`, subgoals have
#'   `"doors"` (the edges between communities), and a similarity has `"embedding"`.
#' @examples
#' tidy(sr_analyze("subgoals", "community"), "doors")
#' sr_solve("four-rooms", gamma = 0.95) |>
#'   sr_analyze("spectrum") |>
#'   plot()
#' @export
sr_analyze <- function(analysis, source, gamma = NULL, horizon = NULL, count = NULL,
                       probability = NULL, directed = NULL, from = NULL, to = NULL, weight = NULL,
                       terminal = NULL, states = NULL, policy = NULL, slip = NULL, rows = NULL,
                       columns = NULL, components = NULL, groups = NULL, metric = NULL,
                       reward = NULL, lambda = NULL, step_reward = NULL, barriers = NULL,
                       threads = NULL, repeats = NULL, encoding = NULL, na_values = NULL,
                       sheet = NULL) {
  if (missing(analysis) || missing(source)) {
    abort_srkit("`analysis`, such as \"spectrum\", and `source`, an SR or a graph, are required")
  }
  options <- collect_options()
  is_piped <- !is.character(analysis) || (is_analysis(source) && !is_analysis(analysis))
  options$analysis <- if (is_piped) source else analysis
  options$reward <- as_numbers(reward, "`reward`")
  options$policy <- as_policy(policy)
  source <- if (is_piped) analysis else source
  if (inherits(source, "sr_successor")) {
    options$source <- get_valid_pointer(get_handle(source))
  } else {
    options <- add_graph_source(options, source)
  }
  new_result(run_command("analyze", options$source, options), threads)
}

is_analysis <- function(value) {
  pattern <- "^(fields|spectrum|subgoals|similarity|first.occupancy|predecessors|default)$"
  is_string(value) && grepl(pattern, value)
}
