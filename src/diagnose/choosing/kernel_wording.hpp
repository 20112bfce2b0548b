// A rule words its change for CUDA C++. This has the words for the other languages of kernels, and sketches for all.
#pragma once

#include "model/kernels/kernel_class.hpp"
#include "result/finding.hpp"

namespace hotwarp::diagnose {

// Goes by the kernel's name and the file of its line.
void word_for_language(const KernelClass& kernel, Finding& finding);

}  // namespace hotwarp::diagnose
