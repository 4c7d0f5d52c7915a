#' Run agents in a world
#'
#' @inheritParams sr_walk
#' @inheritParams sr_solve
#' @param world A built-in name such as `"four-rooms"` or `"two-step"`, a maze drawn in text, a
#'   path, or a data frame of `state`, `action`, `next`, `probability` and `reward`.
#' @param agent One or more of td, q-learning, sarsa, dyna-q, model-based, sr-td, sr-sarsa, sr-q,
#'   sr-actor-critic, sr-mb, sr-dyna and hybrid. If not given, sr-q.
#' @param episodes The episodes of a phase, unless `steps` is given. Default: 200.
#' @param steps The most steps of a phase.
#' @param max_steps The steps after which an episode is truncated. Default: 1000.
#' @param runs How many times each agent starts afresh. Default: 20.
#' @param phases A TOML file, or a list with a named list for each phase. Its fields are `name`,
#'   `episodes`, `steps`, `max_steps`, `epsilon`, `learn`, `rest`, `world`, `rewards`, `start`,
#'   `terminal`, `walls` and `open`.
#' @param alpha The learning rate of values, the SR or the model. Default: 0.1.
#' @param gamma The discount. Default: 0.9.
#' @param reward_alpha The learning rate of rewards. Default: alpha.
#' @param policy_alpha The learning rate of an actor or a cached policy. Default: 0.1.
#' @param lambda The decay of a model-free agent's traces. Default: 0.
#' @param epsilon The chance of a random action. Default: 0.1.
#' @param beta Instead of `epsilon`, choose by a softmax with this inverse temperature.
#' @param reward_rule How an SR's weights are learned: `"delta"` or `"td"`. Default: delta.
#' @param replay Replay `"recent"`, `"uniform"` or `"prioritised"` memories. Default: recent.
#' @param replays The replays after each step. Default: 10.
#' @param known_map A model-based agent knows from the first where each action can lead.
#' @param mix The two agents in a hybrid. Default: sr-q,model-based.
#' @param weight The first one's share. Default: 0.5.
#' @param start The states where episodes begin.
#' @param log Keep every step, with its prediction errors and the options that were on offer.
#' @param rows The states whose rows of the SR are kept. Default: the first start.
#' @returns A [result][sr_result] with one row per episode. Its other kinds of table are `"values"`,
#'   `"successor"` and, with `log`, `"steps"`. Its kinds of figure are `"curves"`, `"values"` and
#'   `"successor"`.
#' @examples
#' runs <- sr_run("four-rooms", agent = c("q-learning", "sr-dyna"), episodes = 30, runs = 5)
#' plot(runs)
#' tidy(runs, "values")
#' @export
sr_run <- function(world, agent = NULL, episodes = NULL, steps = NULL, max_steps = NULL,
                   runs = NULL, phases = NULL, alpha = NULL, gamma = NULL, reward_alpha = NULL,
                   policy_alpha = NULL, lambda = NULL, epsilon = NULL, beta = NULL,
                   reward_rule = NULL, replay = NULL, replays = NULL, known_map = NULL,
                   mix = NULL, weight = NULL, slip = NULL, step_reward = NULL, start = NULL,
                   terminal = NULL, log = NULL, rows = NULL, seed = NULL, threads = NULL,
                   encoding = NULL, na_values = NULL, sheet = NULL) {
  options <- collect_options()
  phases <- as_path(phases)
  options$seed <- resolve_seed(seed)
  options$phases <- if (is.list(phases)) Map(as_phase, phases, rlang::names2(phases)) else phases
  new_result(run_command("run", as_graph(world), options), threads)
}

as_phase <- function(fields, name) {
  if (is.list(fields)) {
    fields[["name"]] <- fields[["name"]] %||% if (nzchar(name)) name
    fields[["world"]] <- as_graph(fields[["world"]])
  }
  fields
}
