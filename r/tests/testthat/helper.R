# Reference implementation of TD(0), counting from the current state.
learn_reference_sr <- function(states, state_count, alpha, gamma) {
  sr <- diag(state_count)
  for (step in seq_along(states)[-1]) {
    from <- states[[step - 1]]
    target <- (seq_len(state_count) == from) + gamma * sr[states[[step]], ]
    sr[from, ] <- sr[from, ] + alpha * (target - sr[from, ])
  }
  sr
}

solve_reference_sr <- function(weights, gamma) {
  solve(diag(nrow(weights)) - gamma * weights / rowSums(weights))
}

as_unnamed_matrix <- function(result) {
  unname(as.matrix(result))
}

create_karate_graph <- function() {
  tidygraph::tbl_graph(edges = srkit::karate, directed = FALSE)
}

simulate_study <- function(subjects = 6, rows = 150) {
  walks <- lapply(seq_len(subjects), \(seed) srkit::sr_walk("community", rows, seed = seed)$to)
  trials <- data.frame(id = rep(seq_len(subjects), each = rows), node = unlist(walks))
  trials$x <- stats::rnorm(nrow(trials))
  trials$rt <- stats::rlnorm(nrow(trials), 6 + 0.1 * trials$x + 0.05 * trials$id, 0.2)
  trials
}

# Simulates subjects who differ in their intercept and in their weight of `x`, which has mean 3.
simulate_mixed_study <- function(subjects = 6, rows = 60) {
  trials <- data.frame(id = rep(seq_len(subjects), each = rows))
  trials$x <- 3 + as.vector(scale(stats::rnorm(nrow(trials)), scale = FALSE))
  trials$age <- stats::runif(subjects, 10, 30)[trials$id]
  intercepts <- stats::rnorm(subjects, 5, 1)[trials$id] + 0.1 * trials$age
  weights <- stats::rnorm(subjects, 2, 0.5)[trials$id]
  trials$y <- stats::rnorm(nrow(trials), intercepts + weights * (trials$x - 3), 1)
  trials
}

fit_quietly <- function(...) {
  suppressWarnings(srkit::sr_fit(...))
}
