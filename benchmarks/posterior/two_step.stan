// The hierarchical model of two-step choices that srkit fits for the formula
//   action ~ mf_value(state, reward, next=next, gamma=1, lambda=free)
//     + mb_value(state, reward, next=next, gamma=1) + repeat(state):C(stage)
// Parameter order: mf_value.alpha, mf_value.lambda, mb_value.alpha, mb_value.reward_alpha, then
// the weights of mf_value, mb_value, and repeat at stages 1 and 2. All are non-centred.
functions {
  // One subject's log-likelihood at `x`, which is on the fitting scale. Each regressor is action
  // 1's value minus action 2's. Both first-stage actions must reach both second-stage states.
  real compute_log_likelihood(vector x, array[] int first_action, array[] int second_state,
                              array[] int second_action, array[] real reward,
                              array[] int is_action_1, vector repeats) {
    int trial_count = size(reward);
    real alpha = Phi(x[1]);
    real trace_alpha = alpha * Phi(x[2]);
    real transition_alpha = Phi(x[3]);
    real reward_alpha = Phi(x[4]);
    array[2] real first_q = {0.0, 0.0};
    array[2] real state_1_probability = {0.5, 0.5};
    array[2] real state_value = {0.0, 0.0};
    array[2, 2] real second_q = rep_array(0.0, 2, 2);
    array[2, 2] real end_reward = rep_array(0.0, 2, 2);
    array[2 * trial_count] real logit;  // all first stages, then all second stages
    for (t in 1:trial_count) {
      int a = first_action[t];
      int s = second_state[t];
      int b = second_action[t];
      real reward_error = reward[t] - second_q[s, b];
      logit[t] = x[5] * (first_q[1] - first_q[2]) + x[7] * repeats[t]
                 + x[6] * (state_1_probability[1] - state_1_probability[2])
                   * (state_value[1] - state_value[2]);
      logit[trial_count + t] = x[5] * (second_q[s, 1] - second_q[s, 2])
                               + x[6] * (end_reward[s, 1] - end_reward[s, 2])
                               + x[8] * repeats[trial_count + t];
      first_q[a] += alpha * (fmax(second_q[s, 1], second_q[s, 2]) - first_q[a])
                    + trace_alpha * reward_error;
      second_q[s, b] += alpha * reward_error;
      state_1_probability[a] += transition_alpha * ((s == 1) - state_1_probability[a]);
      end_reward[s, b] += reward_alpha * (reward[t] - end_reward[s, b]);
      state_value[s] = fmax(end_reward[s, 1], end_reward[s, 2]);
    }
    return bernoulli_logit_lpmf(is_action_1 | logit);
  }
}
data {
  int subject_count, trial_count;
  array[subject_count, trial_count] int<lower=1, upper=2> first_action, second_state, second_action;
  array[subject_count, trial_count] real reward;
  array[subject_count, 2 * trial_count] int<lower=0, upper=1> is_action_1;
  array[subject_count] vector[2 * trial_count] repeats;
  vector[subject_count] covariate;  // standardised
  vector[8] prior_unit;
}
parameters {
  vector[8] group_mean, group_slope;
  vector<lower=0>[8] group_sd;
  array[subject_count] vector[8] raw;
}
transformed parameters {
  array[subject_count] vector[8] x;
  vector[subject_count] log_likelihood;
  for (s in 1:subject_count) {
    x[s] = group_mean + group_slope * covariate[s] + group_sd .* raw[s];
    log_likelihood[s] = compute_log_likelihood(x[s], first_action[s], second_state[s],
                                               second_action[s], reward[s], is_action_1[s],
                                               repeats[s]);
  }
}
model {
  group_mean ~ normal(0, prior_unit);
  group_slope ~ normal(0, prior_unit / 2);
  group_sd ~ normal(0, prior_unit);
  for (s in 1:subject_count) {
    raw[s] ~ std_normal();
  }
  target += sum(log_likelihood);
}
