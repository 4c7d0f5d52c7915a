#' Learning, as in the package successr
#'
#' These functions keep the names and the arguments of successr (Jae-Young Son), so that its scripts
#' run unchanged. States are numbered from 1, and visits count from the next state. New scripts can
#' use [sr_learn()], which has more options.
#'
#' @param input_tidygraph A tidygraph or igraph graph.
#' @param initialize_with The initial value of every element.
#' @param input_matrix,successor_matrix The current SR, as a square matrix.
#' @param alpha,input_alpha,alphas The learning rate, from 0 to 1. A sweep takes several.
#' @param gamma,input_gamma,gammas The discount factor, from 0 to 1. A sweep takes several.
#' @param previous_state,current_state The source and the target state of a transition.
#' @param bidirectional Learn each transition in both directions.
#' @param observations A data frame with the columns `from` and `to`. Others are ignored.
#' @param edge_col_name The name of the column of values.
#' @returns `initialize_successor()` and `update_successor()` return a matrix. The others return a
#'   tibble with `from`, `to`, the values, `alpha` and `gamma`, in row-major order, with `alpha`
#'   varying slowest.
#' @examples
#' update_successor(matrix(0, 3, 3), alpha = 0.1, gamma = 0.5, 1, 2)
#' learn_from_param_sweep(matrix(0, 34, 34), karate, alphas = 0.1, gammas = c(0, 0.8))
#' @name successr_learning
NULL

#' @rdname successr_learning
#' @export
initialize_successor <- function(input_tidygraph, initialize_with = 0) {
  state_count <- count_nodes(input_tidygraph)
  check_number(initialize_with, "initialize_with")
  matrix(initialize_with, state_count, state_count)
}

#' @rdname successr_learning
#' @export
update_successor <- function(input_matrix, alpha, gamma, previous_state, current_state,
                             bidirectional = FALSE) {
  check_number(alpha, "alpha")
  check_number(gamma, "gamma")
  check_state(previous_state, "previous_state", input_matrix)
  check_state(current_state, "current_state", input_matrix)
  step <- list(from = previous_state, to = current_state)
  values <- learn_sweep_values(input_matrix, step, alpha, gamma, bidirectional)
  input_matrix[] <- matrix(values, nrow(input_matrix), byrow = TRUE)
  input_matrix
}

#' @rdname successr_learning
#' @export
learn_from_observations <- function(successor_matrix, observations, input_alpha, input_gamma,
                                    bidirectional = FALSE, edge_col_name = "successor_value") {
  check_number(input_alpha, "input_alpha")
  check_number(input_gamma, "input_gamma")
  learn_from_param_sweep(
    successor_matrix, observations, input_alpha, input_gamma, bidirectional, edge_col_name
  )
}

#' @rdname successr_learning
#' @export
learn_from_param_sweep <- function(successor_matrix, observations, alphas, gammas,
                                   bidirectional = FALSE, edge_col_name = "successor_value") {
  check_columns(observations, c("from", "to"), "observations")
  values <- learn_sweep_values(successor_matrix, observations, alphas, gammas, bidirectional)
  element_count <- length(successor_matrix)
  table <- create_pair_table(nrow(successor_matrix), values, edge_col_name)
  table$alpha <- rep(alphas, each = element_count * length(gammas))
  table$gamma <- rep(gammas, each = element_count, times = length(alphas))
  table
}

# Returns the learned matrix of each combination of rates, concatenated in row-major order.
learn_sweep_values <- function(initial, observations, alphas, gammas, bidirectional) {
  initial <- t(align_square_matrix(unname(initial), "the SR")) + 0
  if (anyNA(initial)) {
    abort_srkit("the SR has a missing value", kind = "data")
  }
  check_rates(alphas, "alpha")
  check_rates(gammas, "gamma")
  # successr accepts alpha = 0, which leaves the SR unchanged. Use 1 instead, so that the states are
  # still validated, and restore the initial values afterwards.
  is_zero_alpha <- alphas == 0
  # It also accepts gamma = 1, whose counts diverge. The next smaller double gives equal results.
  gammas <- pmin(gammas, 1 - .Machine$double.neg.eps)
  options <- list(
    alpha = replace(alphas, is_zero_alpha, 1), gamma = gammas, count = "next", init = initial,
    bidirectional = bidirectional, states = seq_len(nrow(initial))
  )
  transitions <- as_frame(list(from = observations$from, to = observations$to))
  values <- run_command("learn_matrices", transitions, options)
  if (any(is_zero_alpha)) {
    values[rep(is_zero_alpha, each = length(initial) * length(gammas))] <- initial
  }
  values
}
