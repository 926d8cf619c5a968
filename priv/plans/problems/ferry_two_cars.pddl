; The direct crossing is dearer than the one by the isle.
(define (problem two-cars)
  (:domain ferry)
  (:objects Red Blue - car north isle south - port)
  (:init (ferry-at north) (at red north) (at blue north)
         (= (toll north south) 20) (= (toll north isle) 4) (= (toll isle south) 5))
  (:goal (forall (?c - car) (and (at ?c south) (not (aboard ?c)))))
  (:metric minimize (total-cost)))
