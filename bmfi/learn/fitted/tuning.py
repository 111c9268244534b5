"""The constants that decide what fitted votes learn. One set serves all data.

An *effect* is twice a log loss, summed over the rows. Like a chi-square, it is about 1 for a
difference of one standard error. benchmarks/ablation.py turns the optional passes off from here.
Constants that only arrange the work, such as the size of a chunk, stand beside their code.
"""

# Bin

SAMPLE_ROWS = 60_000  # Cuts, features and the penalty are chosen on at most this many rows.
SAMPLE_CELLS = 2_000_000  # With very many classes the sample is smaller, down to a third.
QUANTILES = 32
TAIL_HALVINGS = 8
TAIL_ROWS = 10  # The tails are halved until they would hold fewer rows than this.
MOST_CLASS_CUTS = 32
CLASS_CUT_EVIDENCE = 1.25  # Such a cut must save this many times what it costs to describe.
# These are prior variances, where a feature's trends have 1. The first is for all its steps.
STEPS_VARIANCE = 4.0
CLASS_CUT_VARIANCE = 0.2  # A step gets this much more where the classes asked for a cut.
BEND_VARIANCE = 0.05
TREND_REACH = 3.0  # The trend is flat beyond this many standard deviations.

# Fit

FALSE_DISCOVERY_RATE = 0.1
MANY_LABELS = 30  # A feature with more labels needs evidence in proportion.
WIDE_TABLE = 500  # With more features than this, only the promising ones get the test for noise.
FIRST_VARIANCE = 0.2  # A part's variance, in squared log odds, before the data have spoken.
PENALTY_ROUNDS = 8
# These say how many degrees of freedom it takes to move a scale halfway from the one above it.
PART_INERTIA, FEATURE_INERTIA, STEP_INERTIA = 0.5, 4.0, 5.0
# With more rows the penalty hardly shrinks the votes. It is then learned in fewer rounds, and
# neither calibration nor weak interactions are tried.
MANY_ROWS, ROUNDS_ON_MANY_ROWS = 20_000, 3
FACTOR_PRECISION = 2.0  # How firmly calibration's factor is held to 1.
SMALL_GROUP = 0.01  # A label with less than this share of the rows may be lost among the others.
RANGES_ON_ALL_ROWS = 15  # With "missing", three features' joint bins then fit one small table.
# A feature's own rates are flat below the first trend, in standard errors, clear above the other.
FLAT_TREND, CLEAR_TREND = 1.0, 2.0

# Interactions, which are part of the fit

SEARCHED_FEATURES, STRONGEST_FEATURES = 32, 24
COMMON_LABELS = 15  # A feature's other labels are never named one by one.
MOST_LISTED = 20  # No condition lists more labels than this.
EVEN_CUTS, STRONG_CUTS = 8, 4  # The scan of all pairs tries these cuts of each feature.
PAIRS, TRIPLES = 12, 24  # So many of each are refined in a round.
MOST_COLUMNS = 6
# A round looks at about this many rows or fewer, and at only some of those with smaller residuals.
TELLING_ROWS, TELLING_RESIDUAL = 8000, 0.05
SEARCH_ROUNDS, MOST_IN_A_ROUND, MOST_IN_AUTO = 6, 8, 30
LEAST_ROWS = 5
EVEN_SHARE = 0.2
INTERACTION_VARIANCE = 4.0  # An interaction's vote is expected to be twice the size of a label's.
ROUND_VARIANCE = 2.0  # This is its prior variance until the penalty is learned again.
VOTE_VARIANCES = (0.8, 6.4)  # Its evidence is averaged over a modest prior and a wide one.
# How far, in nats, a candidate's evidence may fall short of its naming cost, by the number found
# before it. A table that has shown several interactions is likely to have more.
ALLOWANCES = (0.5, 1.0, 2.5, 4.0)
LEAST_EVIDENCE = 2.5
LEAST_EFFECT = 6.0
# Weak interactions have no bar to pass, and are judged together on held-out rows.
WEAK_ROUNDS = (4, 8, 8, 10)  # This many are added in each round.
WEAK_COST_SHARE = 0.5  # They are ranked by their evidence less this share of their naming cost.
WEAK_SHARES = (0.15, 0.25, 0.35, 0.5, 0.75, 1.0)  # The model may move so far toward them.
WEAK_FOLDS, WEAK_PATIENCE = 3, 2
# They must gain so many nats in all, so many for each, and so many a round for the search to go on.
WEAK_EVIDENCE, WEAK_PRICE, WEAK_PACE = 8.0, 0.1, 0.3

# Compress

PRICE_SHARE = 1.9e-4  # The price of a line, as a share of the rows times their Gini impurity.
MOST_IMPURITY_OVER_LEFT = 20
# Where the model is certain the loss has no curvature, and joining two opposite certainties would
# look free. So no row counts as surer than this share of the variance of a guess without features.
LEAST_VARIANCE_SHARE = 0.002
# A step of this many log odds costs at most BEYOND_CHANCE, however long the table.
STEEP_STEP = 1.0
BEYOND_CHANCE = 16.0
FINER = 8  # The search is offered the cuts that pay an eighth of their price.
MOST_OFFERED = 32
HANDFUL_ROWS, HANDFUL_SHARE = 30, 0.02  # Rows are a handful if they are fewer than both.
STANDS_OUT = 4.0  # A label with this much effect is never put with the rare ones.
# A rise or fall against its neighbours must have the effect of five lines, within these bounds.
TURN_PRICES, TURN_EFFECTS = 5, (0.4, 4.0)
MIXED_ROWS = 2000  # A small table is filled up to this many rows, for the full model to label.
PARTNERS = 10  # A row is mixed with the nearest of so many that are drawn from its class.
SWAPPED_SHARE = 0.5
# The search tries the card without each of its steps and weakest terms, up to so many times.
TERMS_TRIED, MOST_REMOVALS = 8, 1000
ROUNDS_UNDER_LIMITS = 3

# Round

VOTE_PRICE = 0.5  # With many classes, a vote must have this share of the effect that a line must.
THIN_SHARE = 0.05  # With points, a line needs HANDFUL_ROWS or this share of the rows.
# For small points the widest feature is tried at each of these spans, and cut off at 10.
SPANS = (7, 7.5, 8, 8.5, 9, 9.5, 10, 11, 12, 14)
