cmake_minimum_required(VERSION 3.16)
project(example LANGUAGES CXX)

find_package(coild 0.1 REQUIRED)

add_executable(example main.cpp)
target_link_libraries(example PRIVATE coild::coild)
