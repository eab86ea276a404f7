// main MODEL.pte: runs the model on a matrix of floats and one of doubles, and prints its results.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>

using namespace executorch::extension;

int main(int, char** arguments) {
  float floats[] = {1, 2, 3, 4};
  double doubles[] = {5, 6, 7, 8};
  Module module(arguments[1]);
  const auto results = module.forward({from_blob(floats, {2, 2}), from_blob(doubles, {2, 2}, executorch::aten::ScalarType::Double)});
  if (!results.ok()) {
    return 1;
  }
  const auto &first = results->at(0).toTensor(), &second = results->at(1).toTensor();
  for (int index = 0; index < 4; ++index) {
    std::printf("%g %g\n", first.const_data_ptr<float>()[index], second.const_data_ptr<double>()[index]);
  }
}
