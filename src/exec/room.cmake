find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
target_link_libraries(ingot_settings INTERFACE ${PTHREADPOOL_LIBRARY})

# The test of the threads again, with what they run compiled for ThreadSanitizer. That sanitizer
# needs addresses not to be randomised.
if(INGOT_TESTS AND NOT INGOT_SANITIZE)
    add_executable(race_check tests/exec/test_workers.c src/exec/exec.c src/exec/workers.c
                   src/backend/vector/build_neon.c)
    target_compile_options(race_check PRIVATE -fsanitize=thread)
    target_link_options(race_check PRIVATE -fsanitize=thread)
    target_link_libraries(race_check PRIVATE test_support)
    add_test(NAME exec/race_check COMMAND setarch -R $<TARGET_FILE:race_check>)
endif()
