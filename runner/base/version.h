#pragma once

#define RUNNER_VERSION "0.2.0"
