// Carries out the model's steps. The copy and the archives lie beside the subject's directory.
#pragma once

#include "tests/unit/model_subject.h"

// A plain run may give RUN_REFUSED.
int step_run(Subject *subject, Step step);
