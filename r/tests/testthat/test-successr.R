test_that("learned SRs match successr", {
  cases <- list(
    karate = list(0.1, c(0, 0.4, 0.8), TRUE),
    line5 = list(0.1, c(0, 0.4, 0.8), FALSE),
    selfloops = list(c(0.1, 0.5), c(0, 0.5, 0.9), TRUE)
  )
  for (name in names(cases)) {
    observations <- read.csv(test_path("successr", paste0(name, ".csv")))
    expected <- read.csv(test_path("successr", paste0(name, "_expected.csv")))
    initial_sr <- initialize_successor(igraph::make_empty_graph(max(expected$from)))
    sweep <- do.call(learn_from_param_sweep, c(list(initial_sr, observations), cases[[name]]))
    expect_equal(as.data.frame(sweep), expected, tolerance = 1e-12)

    last_setting <- utils::tail(expected, length(initial_sr))
    settings <- list(
      last_setting$alpha[[1]], last_setting$gamma[[1]],
      bidirectional = cases[[name]][[3]]
    )
    single_result <- do.call(learn_from_observations, c(list(initial_sr, observations), settings))
    expect_equal(as.list(single_result), as.list(last_setting), tolerance = 1e-12)
  }
})

test_that("sequential updates match successr", {
  observations <- read.csv(test_path("successr", "selfloops.csv"))
  expected <- utils::tail(read.csv(test_path("successr", "selfloops_expected.csv")), 16)
  sr <- matrix(0, 4, 4)
  for (row in seq_len(nrow(observations))) {
    sr <- update_successor(
      sr, 0.5, 0.9, observations$from[[row]], observations$to[[row]],
      bidirectional = TRUE
    )
  }
  expect_equal(matrix_to_adjlist(sr)$edge, expected$successor_value, tolerance = 1e-12)
})

test_that("an update starts from the matrix as it is, and keeps its names", {
  initial_sr <- matrix(1:9, 3, dimnames = list(letters[1:3], letters[1:3]))
  expected <- initial_sr + 0
  expected[1, ] <- 0.75 * initial_sr[1, ] + 0.25 * (c(0, 0, 1) + 0.5 * initial_sr[3, ])
  expect_equal(update_successor(initial_sr, 0.25, 0.5, 1, 3), expected)
  expect_equal(update_successor(initial_sr, 0, 0.5, 1, 3), initial_sr + 0)
})

test_that("a sweep takes any rates in any order, and ignores other columns", {
  observations <- data.frame(rep = 1:3, to = c(2, 1, 2), from = c(1, 2, 1), episode = 1:3)
  sweep <- learn_from_param_sweep(
    diag(2), observations, c(0.5, 0, 0.5), c(1, 0),
    edge_col_name = "sr"
  )
  expect_named(sweep, c("from", "to", "sr", "alpha", "gamma"))
  settings <- split(sweep, rep(1:6, each = 4))
  for (setting in settings) {
    single_result <- learn_from_observations(
      diag(2), observations, setting$alpha[[1]], setting$gamma[[1]], FALSE, "sr"
    )
    expect_equal(setting, single_result)
  }
  expect_equal(settings[[1]]$sr, c(0.625, 1.5, 0.75, 1))
  expect_equal(settings[[3]]$sr, c(1, 0, 0, 1))
})

test_that("a successr pipeline runs", {
  graph <- karate |> tidygraph::as_tbl_graph(directed = FALSE)
  set.seed(1)
  row_totals <- graph |>
    initialize_successor() |>
    learn_from_param_sweep(generate_random_walk(graph, 50000), 0.1, c(0, 0.4), TRUE) |>
    counts_to_probability(successor_value) |>
    dplyr::summarise(total = sum(successor_value), .by = c(gamma, from))
  expect_equal(row_totals$total, rep(1, 68), tolerance = 1e-6)
})

test_that("karate is Zachary's club", {
  expected <- igraph::as_edgelist(igraph::make_graph("Zachary"))
  expect_setequal(paste(karate$from, karate$to), paste(expected[, 1], expected[, 2]))
  expect_equal(nrow(karate), 78)
})

test_that("a walk has the requested length and follows edges", {
  set.seed(1)
  walk <- generate_random_walk(create_karate_graph(), 3000, start_here = 1)
  expect_equal(dim(walk), c(3000, 2))
  expect_equal(walk$from, c(1, utils::head(walk$to, -1)))
  adjacency <- adjlist_to_matrix(graph_to_adjlist(create_karate_graph()))
  expect_true(all(adjacency[as.matrix(walk)] == 1))
  expect_setequal(walk$to[walk$from == 1], which(adjacency[1, ] == 1))
  set.seed(1)
  expect_identical(generate_random_walk(create_karate_graph(), 3000, start_here = 1), walk)
  expect_gt(length(unique(replicate(20, generate_random_walk(create_karate_graph(), 1)$from))), 5)
})

test_that("a walk stops at a node with no outgoing edge", {
  line <- igraph::make_graph(c(1, 2, 2, 3))
  expect_equal(generate_random_walk(line, 10, 1), tibble::tibble(from = 1:2, to = 2:3))
  expect_equal(nrow(generate_random_walk(line, 10, 3)), 0)
})

test_that("an experiment has each edge once per repetition, in a new order", {
  experiment <- generate_experiment(create_karate_graph(), 3)
  expect_named(experiment, c("rep", "from", "to"))
  reps <- split(paste(experiment$from, experiment$to), experiment$rep)
  expect_length(unique(reps), 3)
  for (rep in reps) {
    expect_equal(sort(rep), sort(paste(karate$from, karate$to)))
  }
})

test_that("named nodes are given by their index", {
  edges <- data.frame(from = c("z", "b"), to = c("b", "a"))
  named_graph <- tidygraph::as_tbl_graph(edges, directed = FALSE)
  expect_equal(graph_to_adjlist(named_graph)$edge, c(0, 1, 0, 1, 0, 1, 0, 1, 0))
  expect_equal(graph_to_adjlist(tidygraph::as_tbl_graph(edges))$edge, c(0, 1, 0, 0, 0, 1, 0, 0, 0))
  expect_equal(generate_random_walk(named_graph, 1, start_here = 3)$to, 2)
  expect_setequal(generate_experiment(named_graph, 1)$from, 1:2)
})

test_that("an adjacency list in any row order converts to its matrix", {
  square_matrix <- matrix(as.double(1:144), 12)
  pairs <- matrix_to_adjlist(square_matrix)
  expect_equal(as.list(pairs[2, ]), list(from = 1, to = 2, edge = 13))
  expect_equal(adjlist_to_matrix(pairs[sample(144), ]), square_matrix)
  expect_error(adjlist_to_matrix(pairs[-1, ]), "each pair of its 12 nodes once")
})

test_that("counts and probabilities convert both ways", {
  table <- tibble::tibble(value = c(2, 4), gamma = c(0.5, 0.75))
  expect_equal(counts_to_probability(table, value)$value, c(1, 1))
  expect_equal(probability_to_counts(table, "value")$value, c(4, 16))
  expect_equal(counts_to_probability(diag(2), gamma_value = 0.8), 0.2 * diag(2))
  expect_equal(probability_to_counts(diag(2), gamma_value = 0.8), 5 * diag(2))
  expect_error(probability_to_counts(diag(2), gamma_value = 1), "cannot be converted")
})

test_that("invalid arguments that successr accepts are rejected", {
  initial_sr <- matrix(0, 3, 3)
  expect_error(update_successor(initial_sr, 0.1, 1.5, 1, 2), "`gamma` must be from 0 to 1, not 1.5")
  expect_error(update_successor(initial_sr, 0.1, 0.5, 0, 2), "`previous_state` must be a state")
  expect_error(learn_from_observations(initial_sr, data.frame(from = 1, to = 4), 0, 0.5), '"4"')
  expect_error(learn_from_observations(initial_sr, data.frame(from = 1), 0.1, 0), 'no column "to"')
  expect_error(counts_to_probability(initial_sr, gamma_value = 1.5), "from 0 to 1")
  expect_error(
    generate_random_walk(create_karate_graph(), 5, start_here = 0),
    class = "srkit_error"
  )
})
