cmake_minimum_required(VERSION 3.18)
project(fused LANGUAGES CXX)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -m schemac.build.cmake OUTPUT_VARIABLE schemac_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(schemac REQUIRED)

schemac_add_library(fused ops.yaml)
