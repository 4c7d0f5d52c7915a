test_that("all input types of data give the reference SR", {
  set.seed(1)
  states <- sample(5, 300, replace = TRUE)
  expected <- learn_reference_sr(states, 5, 0.2, 0.7)
  steps <- data.frame(from = states[-300], to = states[-1])
  file <- tempfile(fileext = ".csv")
  write.csv(steps, file)
  inputs <- list(
    states, as.double(states), letters[states], factor(letters[states]), list(states), steps,
    as.matrix(steps), tibble::tibble(day = as.Date("2020-01-01") + states), t(states), file
  )
  for (data in inputs) {
    expect_equal(as_unnamed_matrix(sr_learn(data, alpha = 0.2, gamma = 0.7)), expected)
  }
})

test_that("labels keep their type, whatever their encoding", {
  expect_identical(sr_learn(c(2L, 10L))$to, c(2L, 10L, 2L, 10L))
  expect_identical(unique(sr_learn(c(0.5, 3e9))$to), c(0.5, 3e9))
  expect_identical(unique(sr_learn(c(TRUE, FALSE))$to), c(FALSE, TRUE))
  labels <- c("caf\u00e9", "NA", iconv("caf\u00e9", "UTF-8", "latin1"))
  expect_setequal(sr_learn(labels)$to, labels[1:2])
  expect_setequal(sr_learn(factor(labels[3:2]))$to, labels[1:2])
})

test_that("a missing state breaks the sequence, as an episode does", {
  episodes <- as_unnamed_matrix(sr_learn(list(c(1, 2), c(3, 1)), lambda = 0.5))
  for (convert in list(as.integer, as.double, as.character, factor)) {
    expect_equal(as_unnamed_matrix(sr_learn(convert(c(1, 2, NA, 3, 1)), lambda = 0.5)), episodes)
  }
})

test_that("learning resumes from an SR or a matrix", {
  states <- c("b", "a", "c", "a", "b", "c", "c", "b")
  expected <- as.matrix(sr_learn(states))
  initial_sr <- sr_learn(states[1:4])
  expect_equal(as.matrix(sr_learn(states[4:8], init = initial_sr)), expected)
  shuffled_matrix <- as.matrix(initial_sr)[c(2, 3, 1), 3:1]
  actual <- sr_learn(states[4:8], init = shuffled_matrix, states = letters[1:3])
  expect_equal(as.matrix(actual), expected)
})

test_that("a grouped data frame gives one SR per group", {
  visits <- dplyr::group_by(data.frame(id = rep(1:2, 3), s = c(1, 2, 2, 1, 1, 1)), id)
  second_group_sr <- dplyr::filter(sr_learn(visits, state = "s"), id == 2)
  expect_equal(as_unnamed_matrix(second_group_sr), learn_reference_sr(c(2, 1, 1), 2, 0.1, 0.9))
})

test_that("all input types of a graph give the closed-form SR", {
  weights <- rbind(c(1, 2, 0), c(0, 0, 3), c(4, 1, 0))
  network <- igraph::graph_from_adjacency_matrix(weights, weighted = TRUE)
  inputs <- list(
    weights, Matrix::Matrix(weights, sparse = TRUE), network, tidygraph::as_tbl_graph(network),
    igraph::as_data_frame(network), igraph::graph_from_adjacency_matrix(weights)
  )
  for (graph in inputs) {
    sr <- sr_solve(graph, gamma = 0.8, directed = TRUE)
    expect_equal(as_unnamed_matrix(sr), solve_reference_sr(weights, 0.8))
    expect_identical(unique(sr$from), 1:3)
  }
  club_graph <- create_karate_graph()
  adjacency <- igraph::as_adjacency_matrix(club_graph)
  for (graph in list(club_graph, karate, "karate", adjacency, Matrix::forceSymmetric(adjacency))) {
    expect_equal(as_unnamed_matrix(sr_solve(graph)), solve_reference_sr(as.matrix(adjacency), 0.9))
  }
})

test_that("a matrix is aligned by its dimnames", {
  weights <- rbind(z = c(a = 1, z = 0), a = c(a = 3, z = 1))
  expected <- solve_reference_sr(weights[, c("z", "a")], 0.5)
  expect_equal(as.matrix(sr_solve(weights, gamma = 0.5))["z", "a"], expected[[1, 2]])
})

test_that("values are computed without forming the matrix", {
  expected <- c(2.5, 5, 10)
  for (reward in list(c(`3` = 10), c(0, 0, 10), data.frame(state = 3, reward = 10))) {
    expect_equal(sr_solve("path:3", 0.5, directed = TRUE, reward = reward)$value, expected)
  }
  expect_equal(nrow(sr_solve("grid:300x300", reward = c(`1` = 1))), 90000)
  expect_error(sr_solve("grid:1000x1000"), "`rows`", class = "srkit_memory_error")
})

test_that("a policy is a name, a table or named actions", {
  solve_values <- \(policy) sr_solve("S.1", 0.5, policy = policy, values = TRUE)$value
  expect_equal(solve_values(c(r1c1 = "right", r1c2 = "right")), solve_values("optimal"))
  expect_equal(solve_values("optimal")[1:2], c(0.5, 1))
})

test_that("a factor's levels are the states, and groups keep their type", {
  ranks <- c("lo", "mid", "hi")
  edges <- data.frame(from = factor(ranks[1:2], ranks), to = factor(ranks[2:3], ranks))
  expect_equal(sr_solve(edges, 0.5, directed = TRUE, reward = c(0, 0, 4))$value, c(1, 2, 4))
  expect_equal(unique(sr_learn(factor(c("hi", "lo"), ranks))$to), ranks)
  visits <- data.frame(day = as.Date("2020-01-01") + 0:1, rank = factor("mid", ranks), s = 1:4)
  learned_sr <- sr_learn(dplyr::group_by(visits, day), by = "rank")
  expect_identical(as.list(unique(tidy(learned_sr)[1:2])), as.list(unique(visits[1:2])))
})

test_that("a graph's attributes and vertices are read by name", {
  graph <- igraph::graph_from_data_frame(data.frame(from = c(3, 3), to = c(1, 2), n = c(9, 1)))
  row <- sr_solve(graph, 0.5, weight = "n", rows = igraph::V(graph)["3"])
  expect_equal(row$successor_value, c(1, 0.45, 0.05))
  expect_error(sr_solve(graph, weight = "m"), "edge attributes")
  expect_error(sr_solve(graph, directed = FALSE), "contradicts the graph")
  expect_error(sr_solve(diag(2), weight = "n"), "only to an edge list")
  expect_error(sr_solve(graph, rows = integer()), "`rows` must be at least one")
  adjacency_list <- graph_to_adjlist(create_karate_graph())
  expect_equal(as_unnamed_matrix(sr_solve(adjacency_list)), as_unnamed_matrix(sr_solve(karate)))
})

test_that("a missing file in a vector of paths is not read as a state", {
  file <- tempfile(fileext = ".csv")
  writeLines(c("state", "1", "2"), file)
  expect_error(sr_learn(c(file, "typo.csv")), "typo.csv", class = "srkit_error")
})

test_that("a factor's levels are the states when rewards are learned", {
  trials <- data.frame(s = factor(c("b", "a", "b"), c("c", "b", "a")), payoff = c(0, 1, 0))
  expect_equal(sr_learn(trials, reward = "payoff")$state, c("c", "b", "a"))
})
