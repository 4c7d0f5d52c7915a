test_that("a table of transition counts is aligned by its names", {
  walk <- c("in", "x", "y", "x", "y", "x", "out")
  counts <- table(head(walk, -1), walk[-1])
  for (weights in list(counts, unclass(counts))) {
    one_step <- as.matrix(sr_solve(weights, gamma = 0, count = "next"))
    expect_equal(one_step["x", c("in", "out", "x", "y")], c(0, 1, 0, 2) / 3, ignore_attr = TRUE)
  }
})

test_that("igraph's loops and attributes count as they do in igraph", {
  graph <- igraph::make_graph(c(1, 1, 1, 2, 1, 3), directed = FALSE)
  expect_equal(as_unnamed_matrix(sr_solve(graph, gamma = 0, count = "next"))[1, ], c(2, 1, 1) / 4)
  igraph::E(graph)$length <- c(1, 2, 4)
  expect_error(sr_solve(graph), "could be in \"length\"", class = "srkit_error")
  weighted_sr <- sr_solve(graph, gamma = 0, count = "next", weight = "length")
  expect_equal(as_unnamed_matrix(weighted_sr)[1, ], c(2, 2, 4) / 8)
})

test_that("an unused edge column gives a warning", {
  edges <- data.frame(from = 1:2, to = 2:3, kind = "door")
  expect_warning(sr_solve(edges), "leaving out \"kind\"", class = "srkit_warning")
})

test_that("integer64 and declared missing values are read as lm() reads them", {
  trials <- data.frame(lag = c(1, 2, 3, 5, 8, 13))
  trials$rt <- haven::labelled_spss(c(410, -1, 455, 470, 530, 640), na_values = -1)
  expected <- stats::coef(stats::lm(rt ~ lag, haven::zap_labels(trials)))
  trials$lag <- bit64::as.integer64(trials$lag)
  expect_equal(unname(coef(sr_fit(trials, rt ~ lag))[c("intercept", "lag")]), unname(expected))
  episodes <- list(bit64::as.integer64(c(5, 6)), bit64::as.integer64(c(6, 70)))
  expect_equal(rownames(as.matrix(sr_learn(episodes))), c("5", "6", "70"))
})

test_that("a data frame gives the result of its CSV file", {
  set.seed(1)
  trials <- data.frame(
    day = as.Date("2026-02-01") + sample(0:3, 40, TRUE),
    clock = as.POSIXct("2026-02-01 09:00:00", tz = "UTC") + sample(5000, 40),
    cued = sample(c(TRUE, FALSE), 40, TRUE),
    node = sample(c("a", "b", "c"), 40, TRUE),
    x = round(stats::rnorm(40), 2),
    y = round(stats::rnorm(40), 2)
  )
  file <- tempfile(fileext = ".csv")
  utils::write.csv(trials, file)
  trials$keys <- as.list(seq_len(40))
  formula <- y ~ day + clock + x:cued
  expect_equal(coef(sr_fit(trials, formula)), coef(sr_fit(file, formula)))
  expect_equal(coef(sr_fit(trials, y ~ day))[["day"]], coef(stats::lm(y ~ day, trials))[["day"]])
  frame_sr <- sr_learn(trials, state = "node", by = "day")
  file_sr <- sr_learn(file, state = "node", by = "day")
  expect_equal(frame_sr$successor_value, file_sr$successor_value)
  expect_equal(frame_sr$day, as.Date(file_sr$day))
})

test_that("sorted and filtered rows keep their positions in augment()", {
  set.seed(2)
  trials <- simulate_study(1, 60)
  trials$trial <- seq_len(60)
  formula <- rt ~ sr(node, alpha = 0.2, gamma = 0.5)
  shuffled_trials <- trials[sample(60), ]
  expect_error(sr_fit(shuffled_trials, formula), "runs backward", class = "srkit_error")
  actual <- suppressWarnings(sr_fit(shuffled_trials, formula, order = "trial", filter = "trial>10"))
  expected <- suppressWarnings(sr_fit(trials[11:60, ], formula))
  expect_equal(fitted(actual), c(rep(NA, 10), fitted(expected))[shuffled_trials$trial])
})
