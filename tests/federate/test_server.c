#include "base/text.h"
#include "federate/websocket.h"
#include "ingot.h"
#include "support/harness.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* server_new only reads an address, and connects to nothing. */
static void plain_http_is_for_this_machine_alone(void **state) {
    static const char *const local[] = {"http://localhost:1", "http://127.0.0.2/", "http://[::1]"};
    static const char *const others[] = {"http://server.example", "HTTP://localhost.example",
                                         "http://127.0.0.1.example", "http://192.0.2.1"};
    Error error = {0};
    for (int i = 0; i < COUNT_OF(local); i++)
        assert_non_null(server_new(*state, local[i], &(ServerOptions){0}, &error));
    for (int i = 0; i < COUNT_OF(others); i++) {
        assert_non_null(
            server_new(*state, others[i], &(ServerOptions){.allows_http = true}, &error));
        assert_null(server_new(*state, others[i], &(ServerOptions){0}, &error));
        assert_error(&error, "--allow-http");
        error_clear(&error);
    }
    assert_string_equal(server_new(*state, "server.example/a/", &(ServerOptions){0}, &error)->url,
                        "https://server.example/a");
}

/* The key and its answer are RFC 6455's example. */
static void a_handshake_must_answer_the_key(void **state) {
    const char *head =
        "HTTP/1.1 101 x\r\nsec-websocket-accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n";
    assert_int_equal(websocket_status(*state, head, "dGhlIHNhbXBsZSBub25jZQ=="), 101);
    assert_int_equal(websocket_status(*state, head, "another"), 0);
}

static bool watch_twice(void *calls, const char *task, int64_t done, int64_t total) {
    assert_string_equal(task, "waiting for the server");
    assert_true(done < total);
    return ++*(int *)calls < 2;
}

static void a_wait_can_be_cancelled(void **state) {
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int silent = socket(AF_INET, SOCK_STREAM, 0), calls = 0;
    assert_false(bind(silent, (struct sockaddr *)&address, size) || listen(silent, 1) ||
                 getsockname(silent, (struct sockaddr *)&address, &size));
    ingot_error error;
    ingot_options *options = ingot_options_new(&error);
    ingot_options_set_watcher(options, watch_twice, &calls);
    assert_null(ingot_join(region_format(*state, "http://127.0.0.1:%d", ntohs(address.sin_port)),
                           options, &error));
    assert_int_equal(ingot_error_code(&error), INGOT_ERROR_CANCELLED);
    ingot_options_free(options);
    close(silent);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(plain_http_is_for_this_machine_alone),
                                       TEST(a_handshake_must_answer_the_key),
                                       TEST(a_wait_can_be_cancelled)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
