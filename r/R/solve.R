#' Solve for the SR of a graph
#'
#' Computes the exact SR of the random walk with transition probabilities proportional to the edge
#' weights. For a large graph, pass `rows`, `columns` or `reward`, which avoid forming the matrix.
#'
#' @inheritParams sr_learn
#' @param graph An igraph or tidygraph graph, a data frame of edges, a dense or sparse matrix of
#'   weights, a built-in name such as `"karate"` or `"grid:50x50"`, a path, or a maze drawn in text.
#' @param directed The edges of a table, a path, a ring or a tree go only one way.
#' @param from The column where edges start. Default: from.
#' @param to The column where edges end. Default: to.
#' @param weight The column or edge attribute of weights, or `"none"`. If not given, one called
#'   `weight`, `probability`, `count` or `edge`. Any other numeric one is then an error.
#' @param repeats Whether rows that repeat an edge `"add"` up or count `"once"`. If not given,
#'   repeats that matter are an error.
#' @param states Every state, in order. They name the rows of a matrix that has no names.
#' @param columns The only columns to give.
#' @param reward Give the values of these rewards: numbers named by their states, one number a
#'   state, or a table of `state` and `reward`.
#' @param policy Take `graph` to be a world, as [sr_run()] does, and follow this policy:
#'   `"uniform"`, `"optimal"`, a table of `state`, `action` and `probability`, or actions named by
#'   their states.
#' @param slip In a maze, the chance that a move goes another way.
#' @param step_reward In a maze, what each step pays.
#' @param values Give the policy's values.
#' @returns A [result][sr_result] with `from`, `to`, `successor_value` and `gamma`, or with `state`
#'   and `value`.
#' @examples
#' as.matrix(sr_solve("path:3", directed = TRUE, gamma = 0.5))
#' plot(sr_solve("four-rooms", gamma = 0.95, reward = c(r10c10 = 1)))
#' @export
sr_solve <- function(graph, gamma = NULL, horizon = NULL, count = NULL, probability = NULL,
                     directed = NULL, from = NULL, to = NULL, weight = NULL, terminal = NULL,
                     states = NULL, rows = NULL, columns = NULL, reward = NULL, policy = NULL,
                     slip = NULL, step_reward = NULL, values = NULL, threads = NULL, repeats = NULL,
                     encoding = NULL, na_values = NULL, sheet = NULL) {
  options <- add_graph_source(collect_options(), graph)
  options$reward <- as_numbers(reward, "`reward`")
  options$policy <- as_policy(policy)
  new_result(run_command("solve", options$source, options), threads)
}
