// Times the changes that need no edit of a hot kernel on its replay, before any is advised.
#pragma once

#include "capture/timeline/session.hpp"

namespace hotwarp::experiment {

// Adds replay.json to the result, if there was anything to try. What gets in the way leaves the advice a prediction.
void try_advice(capture::Session& session);

}  // namespace hotwarp::experiment
