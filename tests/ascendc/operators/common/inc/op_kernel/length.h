#pragma once

constexpr int kLength = 64;
