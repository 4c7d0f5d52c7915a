#' Learn the SR from observed states
#'
#' Learns by temporal differences (TD). An option that is `NULL` takes its value from an SR passed
#' as `init`, or else its default.
#'
#' @param data A data frame, one or more paths, a vector of states, or a list of episodes. A matrix
#'   is a table if its columns have names, and else has a row an episode.
#' @param alpha The learning rates, in (0, 1]. Default: 0.1.
#' @param gamma The discounts, in \[0, 1\]. Default: 0.9.
#' @param horizon Instead of `gamma`: gamma = 1 - 1/horizon.
#' @param lambda The decays of eligibility traces, in \[0, 1\]. Default: 0.
#' @param count Count visits from the `"current"` state or from the `"next"`. Default: current.
#' @param trace `"dutch"`, `"accumulating"` or `"replacing"`. Default: dutch.
#' @param init `"identity"`, `"zero"`, `"uniform"`, a number, a matrix, or an SR or its npz to go
#'   on from. If not given, the identity, or zero when counting from the next state.
#' @param bidirectional Learn each transition both ways.
#' @param probability Multiply by 1 - gamma.
#' @param state The column in which each row is a visit. If not given, the only one, or `state`.
#' @param from The column where each row's transition starts. Default: from.
#' @param to The column where it ends. Default: to.
#' @param episode No transition or trace crosses a change in these columns.
#' @param by Learn one SR for each value of these columns. A grouped data frame's count too.
#' @param action Learn an SR over states and the actions in this column.
#' @param reward Also learn each state's reward from this column, and give values.
#' @param reward_alpha The learning rate of rewards. Default: alpha.
#' @param terminal States that end an episode.
#' @param states Every state, in order. If not given, a factor's levels, or else those seen.
#' @param graph The graph or maze that the states belong to, for `plot()` to draw on.
#' @param directed That graph's edges go only one way.
#' @param rows The only rows to give.
#' @param columns The only columns to learn.
#' @param threads The number of threads. Default: all.
#' @param order Sort each subject's or group's rows by these columns. If not given, a trial counter
#'   that runs backward is an error, and `"none"` accepts that.
#' @param filter Keep only the rows that meet conditions like `"type=picture"`, `"key!=space"` or
#'   `"block>0"`. Others are removed without breaking the sequence.
#' @param encoding The encoding of text that is not UTF-8. If not given, it is guessed and reported.
#' @param na_values The values that mean missing. In a file they replace NA, NaN, None and the like.
#' @param sheet The sheet of a workbook. If not given, the one with the required columns.
#' @returns A [result][sr_result] with any `by` columns, then `from`, `to`, `successor_value`,
#'   `alpha` and `gamma`. It holds every combination of the rates, with `alpha` varying slowest.
#' @examples
#' sr <- sr_learn(c("home", "work", "gym", "home", "work"), alpha = 0.5, gamma = 0.5)
#' as.matrix(sr)
#'
#' sr_learn(sr_walk(karate, steps = 5000), gamma = c(0, 0.4, 0.8), count = "next")
#' @export
sr_learn <- function(data, alpha = NULL, gamma = NULL, horizon = NULL, lambda = NULL, count = NULL,
                     trace = NULL, init = NULL, bidirectional = NULL, probability = NULL,
                     state = NULL, from = NULL, to = NULL, episode = NULL, by = NULL, action = NULL,
                     reward = NULL, reward_alpha = NULL, terminal = NULL, states = NULL,
                     graph = NULL, directed = NULL, rows = NULL, columns = NULL, threads = NULL,
                     order = NULL, filter = NULL, encoding = NULL, na_values = NULL, sheet = NULL) {
  options <- collect_options()
  options$by <- unique(c(get_grouping_columns(data), by))
  options$graph <- as_graph(graph, states, directed)
  if (inherits(init, "sr_successor")) {
    options$init <- get_valid_pointer(get_handle(init))
  } else if (is.matrix(init)) {
    init <- align_square_matrix(init, "`init`")
    options$states <- options$states %||% as_states(rownames(init))
    options$init <- t(reorder_by_states(init, options$states)) + 0
  }
  prototypes <- if (is.data.frame(data)) as.list(data)[intersect(options$by, names(data))]
  new_result(run_command("learn", as_data(data), options), threads, prototypes)
}

get_grouping_columns <- function(data) {
  if (inherits(data, "grouped_df")) setdiff(names(attr(data, "groups")), ".rows")
}

reorder_by_states <- function(init, states) {
  if (is.null(rownames(init))) {
    return(init)
  }
  indices <- match(as.character(states), rownames(init))
  if (anyNA(indices)) {
    abort_srkit("the names of the rows of `init` are not the `states`")
  }
  init[indices, indices, drop = FALSE]
}
