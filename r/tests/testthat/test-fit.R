test_that("a linear model matches lm()", {
  expect_warning(fit <- sr_fit(Sepal.Length ~ Petal.Width * Species, data = iris), "collinear")
  reference <- lm(Sepal.Length ~ Petal.Width * Species, iris)
  weights <- tidy(fit)[-1, ]
  expected <- summary(reference)$coefficients
  expect_equal(weights$estimate, unname(expected[, 1]))
  expect_equal(weights$std.error, unname(expected[, 2]), tolerance = 1e-4)
  expect_equal(glance(fit)$logLik, as.numeric(logLik(reference)))
  expect_equal(nobs(fit), 150)
  expect_equal(fitted(fit), unname(fitted(reference)))
  expect_equal(residuals(fit), unname(residuals(reference)))
  expect_identical(augment(fit)$Species, iris$Species)
})

test_that("a factor's first level is its reference", {
  reversed_iris <- transform(iris, Species = factor(Species, rev(levels(Species))))
  expected <- coef(lm(Sepal.Length ~ Species, reversed_iris))
  actual <- coef(sr_fit(reversed_iris, Sepal.Length ~ Species))
  weights <- c("intercept", "Species=versicolor", "Species=setosa")
  expect_equal(unname(actual[weights]), unname(expected))
  expect_equal(
    unname(coef(sr_fit(mtcars, am ~ factor(cyl) - 1, family = "bernoulli"))),
    unname(coef(glm(am ~ factor(cyl) - 1, binomial, mtcars))),
    tolerance = 1e-6
  )
})

test_that("an sr() term is the SR before each update, with rates evaluated in R", {
  set.seed(1)
  trials <- simulate_study(1, 40)
  rate <- 1 / 3
  fit <- sr_fit(
    trials, rt ~ sr(node, alpha = rate, gamma = 1 - rate, count = "current", init = identity),
    states = 1:15
  )
  previous_sr <- learn_reference_sr(trials$node[1:39], 15, rate, 1 - rate)
  expect_equal(augment(fit)$sr[[40]], rate * previous_sr[trials$node[[39]], trials$node[[40]]])
})

test_that("terms and settings may be R's reserved words", {
  steps <- tidy(sr_run("two-step", beta = 5, runs = 1, log = TRUE, seed = 1), "steps")
  fit_formula <- function(formula) {
    options <- c("option1", "option2")
    suppressWarnings(sr_fit(steps, formula, options = options, episode = "episode", seed = 1))
  }
  text <- "action ~ repeat(state) + mf_value(state, reward, gamma=1, next=next)"
  quoted_formula <- action ~ `repeat`(state) + mf_value(state, reward, gamma = 1, `next` = `next`)
  parsed_formula <- as.formula(
    "action ~ repeat(state) + mf_value(state, reward, gamma=1, `next`=`next`)"
  )
  for (formula in list(quoted_formula, parsed_formula)) {
    expect_equal(coef(fit_formula(formula)), coef(fit_formula(text)))
  }
})

test_that("fits are compared, simulated and recovered", {
  set.seed(1)
  trials <- simulate_study()
  fit_formula <- function(formula) {
    suppressWarnings(
      sr_fit(trials, formula, family = "lognormal", subject = "id", method = "hierarchical")
    )
  }
  fits <- list(slope = fit_formula(rt ~ x), flat = fit_formula(rt ~ 1))
  comparison <- sr_compare(fits, folds = 2)
  expect_equal(comparison$log_evidence[[2]], glance(fits$flat)$log_evidence)
  expect_equal(sr_compare(!!!fits)$difference > 0, c(FALSE, TRUE))
  expect_equal(sr_compare(fits$slope, fits$flat)$model, c("rt ~ x", "rt ~ 1"))
  expect_equal(sr_recover(fits, replicates = 3)$share, c(1, 0, 0, 1))
  expect_equal(sr_recover(fits$slope, null = fits$flat, replicates = 19)$p, 0.05)

  simulation <- simulate(fits$slope, nsim = 20)
  expect_equal(coef(lm(log(rt) ~ x, simulation))[["x"]], coef(fits$slope)[["x"]], tolerance = 0.1)
  expect_equal(as.vector(table(simulation$.simulation)), rep(900, 20))
})

test_that("recovery from a formula resumes in its directory", {
  directory <- tempfile()
  run_recovery <- function(...) {
    truth <- c(intercept = 1, speed = 2, sigma = 3)
    sr_recover(cars["speed"], y ~ speed, parameters = truth, folder = directory, ...)
  }
  set.seed(1)
  first_replicates <- tidy(run_recovery(replicates = 5), "replicates")
  extended_recovery <- run_recovery(replicates = 2000)
  expect_equal(tidy(extended_recovery, "replicates")[1:15, ], first_replicates)
  slope <- extended_recovery[extended_recovery$parameter == "speed", ]
  expect_equal(slope$rmse, 3 / sqrt(49 * var(cars$speed)), tolerance = 0.07)
})

test_that("a fit's warnings and errors are R conditions", {
  collinear_data <- transform(cars, twice = 2 * speed)
  expect_warning(sr_fit(collinear_data, dist ~ speed + twice), "collinear", class = "srkit_warning")
  expect_error(sr_fit(cars, dist ~ sped), 'did you mean "speed"', class = "srkit_error")
  expect_error(sr_compare(sr_fit(cars, dist ~ 1), lm(dist ~ 1, cars)), "this lm is not")
})

test_that("the published reaction times give the same numbers as from Python", {
  skip_if(Sys.getenv("SRKIT_DATA") == "", "SRKIT_DATA does not name the published data")
  file <- file.path(Sys.getenv("SRKIT_DATA"), "graph-reaction-times", "model_data.csv")
  formula <- rt ~ sr(node, lambda = free) + recency(node) + within_block_trial + C(block_num) +
    C(stim_id) + C(target_button, ref = "j")
  script <- c(
    "import sys, pandas, srkit",
    "fit = srkit.fit(pandas.read_csv(sys.argv[1]), sys.argv[2], family='shifted-lognormal',",
    "    subject='subject_id', score='isValid', score_first=True, group='age',",
    "    method='hierarchical')",
    "fit.group.to_csv(sys.stdout, index=False)"
  )
  arguments <- c("-W", "ignore", "-", shQuote(c(file, deparse1(formula))))
  expected <- read.csv(text = system2("python", arguments, input = script, stdout = TRUE))
  fit <- suppressWarnings(sr_fit(
    read.csv(file), formula,
    family = "shifted-lognormal", subject = "subject_id", score = "isValid", score_first = TRUE,
    group = "age", method = "hierarchical"
  ))
  # read.csv() takes an empty column to be logical.
  expected[c("rhat", "ess")] <- lapply(expected[c("rhat", "ess")], as.double)
  expect_equal(as.data.frame(fit$group), expected, tolerance = 1e-8)
  expect_equal(coef(fit)[["sr.gamma"]], 0.76, tolerance = 0.01)
})

test_that("dates are numbers, settings are evaluated, and subjects keep their type", {
  set.seed(1)
  trials <- simulate_study(2, 30)
  trials <- transform(trials, day = as.Date("2020-01-01") + node, id = factor(id, 2:1))
  trials$junk <- addNA(factor(NA))
  expect_equal(coef(sr_fit(trials, rt ~ day))[["day"]], coef(lm(rt ~ day, trials))[["day"]])
  is_bidirectional <- TRUE
  label <- "map"
  formula <- rt ~ sr(node, alpha = 0.2, gamma = 0.6, bidirectional = is_bidirectional, name = label)
  fit <- suppressWarnings(sr_fit(trials, formula, subject = "id", method = "ml"))
  expect_match(fit$formula, 'gamma = 0.6, bidirectional = TRUE, name = "map"')
  expect_identical(fit$subjects$id, factor(1:2, 2:1))
})

test_that("formula functions match lm(), also on new rows", {
  formula <- log(mpg) ~ poly(wt, 2) + scale(hp) + I(qsec^2 / 100)
  fit <- suppressWarnings(sr_fit(mtcars, formula, family = "gaussian"))
  reference <- lm(formula, mtcars)
  expect_equal(unname(coef(fit)[-1]), unname(coef(reference)))
  expect_identical(names(coef(fit))[3:4], names(coef(reference))[2:3])
  new_cars <- transform(mtcars[1:5, ], wt = wt + 1, hp = 2 * hp)
  expect_equal(unname(predict(fit, new_cars)), unname(predict(reference, new_cars)))
})

test_that("fixed and tied weights match an offset and a sum in lm()", {
  fit <- suppressWarnings(
    sr_fit(mtcars, mpg ~ wt + drat + qsec, fix = c(qsec = 0.5), tie = c(drat = "wt"))
  )
  expect_equal(sigma(sr_fit(mtcars, mpg ~ wt, fix = c(sigma = 3))), 3)
  reference <- lm(mpg ~ I(wt + drat) + offset(0.5 * qsec), mtcars)
  expect_equal(unname(coef(fit)[c("intercept", "wt")]), unname(coef(reference)))
  expect_equal(fitted(fit), unname(fitted(reference)))
})
