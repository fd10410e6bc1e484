// The composite vector functions.
#pragma once
